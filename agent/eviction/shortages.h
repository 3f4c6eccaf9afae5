#pragma once

#include "agent/eviction/event_log.h"
#include "agent/eviction/judge.h"
#include "cgroups/machine.h"
#include "systemd/event_loop.h"

namespace allot {

// Says what is going on when an alarm stands and nobody is evicted for it.
class Shortages {
 public:
  Shortages(EventLoop& loop, Machine machine, std::string state_dir, EventLog& events,
            Action on_change);

  // Makes one event for each episode, once the consumer is found. `unowned` is the slice's memory
  // that belongs to no workload.
  void report(const Verdict& verdict, const std::string& slice, Amount unowned, Instant now);
  // Ends the episodes of all other alarms.
  void keep_only(const std::vector<Alarm>& standing);
  // The message for a pressure condition, or "".
  std::string cause(const std::string& condition) const;

 private:
  struct Episode {
    std::string condition;
    std::string cause;
    bool standing = false;
    std::optional<Instant> told_at;
    bool told = false;
  };

  Machine machine_;
  std::string state_dir_;
  EventLog& events_;
  Action on_change_;
  std::map<std::string, Episode> episodes_;  // by Alarm::key
  Mailbox mailbox_;
  Worker searcher_;
};

}  // namespace allot
