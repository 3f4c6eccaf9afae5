#pragma once

#include "agent/eviction/eviction_policy.h"
#include "agent/state/state_file.h"

namespace allot::agent {

// An event with the decision's signal, readings, ranking and victim, if it has one.
api::Event make_event(const EvictionDecision& decision, const char* type, WallTime time);

// The latest events, kept in the state directory and copied to the journal.
class EventLog {
 public:
  EventLog(BackgroundThread& disk, const std::string& state_dir);

  void add(const api::Event& event);
  // The events, oldest first. The message has the same wire format as an EventList.
  api::PackedEvents packed() const;
  // Why the workload that was started with this token was evicted, if it was.
  std::optional<std::string> eviction_of(const std::string& token) const;
  // The number of evictions since the agent started, by signal.
  const std::map<std::string, std::uint32_t>& evictions() const { return evictions_; }

 private:
  struct Entry {
    bool is_eviction;
    std::string token;
    std::string bytes;
  };
  void append(const api::Event& event);

  BackgroundThread& disk_;
  std::string path_;
  std::deque<Entry> events_;
  std::map<std::string, std::uint32_t> evictions_;
};

}  // namespace allot::agent
