#pragma once

#include "agent/eviction/killer.h"
#include "agent/eviction/poll_interval.h"
#include "agent/eviction/shortage_reporter.h"

namespace allot::agent {

enum class Scan { kIfOutdated, kNow };

// Runs eviction: it takes samples, asks the EvictionPolicy, and carries out what that decides.
//
// It evicts only from its own callbacks on the event loop, as when its timer fires or the kernel
// reports an event. No public method evicts. If one finds that a decision is due, it sets the
// timer.
class EvictionManager {
 public:
  // `on_change` runs after an eviction, and when anything that a reconcile pass takes from the
  // manager has changed.
  EvictionManager(EventLoop& loop, StatsProvider& stats, Killer& killer, EventLog& events,
                  Action on_change);

  // Call this before `configure`. It lets the first scan tell who grew while no agent was running.
  void restore_usage(EarlierUsage earlier) { earlier_ = std::move(earlier); }
  // Says what to sample, and by which rules to judge it. All history is dropped when the slice
  // changes, or a dry run begins or ends.
  void configure(StatsTarget target, EvictionRules rules);
  // Takes a new sample. A reading that fails is logged, and the last sample stays.
  void refresh(Scan scan);

  const EvictionPolicy& policy() const { return policy_; }
  // The pressure conditions that are true, each with its message.
  std::map<ConditionType, std::string> pressures() const;
  // What admission must know: the pressures that close it, and the memory that no workload owns.
  Availability for_admission() const;
  // Why the manager cannot see or cannot act, if so.
  std::optional<ConditionReason> problem() const;

 private:
  // What the rest of the agent acts on. `on_change` runs when any of it changes.
  struct Summary {
    std::map<ConditionType, std::string> pressures{};
    Pressures closing_admission{};
    std::string problem{};
    bool wants_tripwire = false;
    bool is_at_unwanted_tripwire = false;  // as when systemd has written the old value again
    bool system_fits = true;
    Amount overprotected_system{};  // its memory, roughly, if its MemoryMin must be lowered
    Amount hugetlb{};
    std::vector<std::uint64_t> workloads{};
    bool operator==(const Summary& other) const = default;
  };

  void poll();
  void sample_and_evict(Scan scan);
  // Samples, and then runs `then`, which is told whether the workloads were scanned.
  void sample_then(Scan scan, const std::function<void(bool)>& then);
  void observe(Sample sample, bool with_scan);
  UnownedMemory unowned_memory() const;
  void carry_out(const EvictionDecision& decision);
  void announce();
  void schedule_poll();

  EventLoop& loop_;
  StatsProvider& stats_;
  Killer& killer_;
  EventLog& events_;
  Action on_change_;
  EvictionPolicy policy_;
  PollInterval interval_;
  ShortageReporter shortages_;
  Timer poll_;

  std::optional<EarlierUsage> earlier_;
  Counters counters_{};  // at the last sample
  Instant sampled_at_;
  bool owes_scan_ = false;
  std::string last_error_;
  Summary announced_;
};

}  // namespace allot::agent
