#pragma once

#include "agent/eviction/eviction_policy.h"
#include "agent/state/state_file.h"
#include "api/agent_paths.h"
#include "cgroups/machine.h"

namespace allot::agent {

// An event with the decision's signal, readings, ranking and victim, if it has one.
api::Event make_event(const EvictionDecision& decision, const char* type, const Clock& clock);

// The latest events, kept in the state directory and copied to the journal.
class EventLog {
 public:
  // It adds the evictions that an earlier agent carried out and did not live to save.
  EventLog(BackgroundThread& disk, const cgroups::Machine& machine, const api::AgentPaths& paths);

  void add(const api::Event& event);
  // Runs `kill`, and adds the event. The state directory's disk may be slow or stuck, so the event
  // is first noted in the run directory, which is in memory. A crash of allotd then cannot lose it.
  void add_eviction(const api::Event& event, const Workload& victim, const Action& kill);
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
  void note_unsaved();
  void recover_unsaved(const cgroups::Machine& machine);

  BackgroundThread& disk_;
  std::string path_;
  std::string unsaved_path_;
  api::UnsavedEvictions unsaved_;
  std::uint64_t saves_ = 0;
  std::deque<Entry> events_;
  std::map<std::string, std::uint32_t> evictions_;
};

}  // namespace allot::agent
