#pragma once

#include <map>

#include "api/event.pb.h"
#include "threads/worker.h"

namespace allot {

// The latest events, kept in the state directory and copied to the journal.
class EventLog {
 public:
  EventLog(Worker& disk, const std::string& state_dir);

  void add(const v1::Event& event);
  const v1::EventList& list() const { return events_; }
  // Since the agent started, by signal.
  const std::map<std::string, std::uint32_t>& evictions() const { return evictions_; }

 private:
  Worker& disk_;
  std::string path_;
  v1::EventList events_;
  std::map<std::string, std::uint32_t> evictions_;
};

}  // namespace allot
