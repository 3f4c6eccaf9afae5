#pragma once

#include <deque>
#include <map>
#include <optional>

#include "api/state.pb.h"
#include "threads/worker.h"

namespace allot {

// The latest events, kept in the state directory and copied to the journal.
class EventLog {
 public:
  EventLog(Worker& disk, const std::string& state_dir);

  void add(const v1::Event& event);
  // It reads as an EventList.
  v1::PackedEvents list() const;
  // Why the workload that was started with this token was evicted, if it was.
  std::optional<std::string> eviction_of(const std::string& token) const;
  // Since the agent started, by signal.
  const std::map<std::string, std::uint32_t>& evictions() const { return evictions_; }

 private:
  struct Entry {
    bool is_eviction;
    std::string token;
    std::string bytes;
  };
  void keep(const v1::Event& event);

  Worker& disk_;
  std::string path_;
  std::deque<Entry> events_;
  std::map<std::string, std::uint32_t> evictions_;
};

}  // namespace allot
