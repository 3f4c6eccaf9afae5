#pragma once

#include "agent/eviction/decision.h"
#include "agent/eviction/growth_cause.h"
#include "agent/eviction/tripwire.h"

namespace allot::agent {

// Makes every decision of eviction: whether, who, how fast, and whether the tripwire stays. It does
// no I/O, and time is an argument. A scan is a reading of every workload's usage.
class EvictionPolicy {
 public:
  // Returns whether a threshold or a limit has changed, so that a new sample is needed.
  bool set_rules(EvictionRules rules);
  const EvictionRules& rules() const { return rules_; }
  void restore_usage(const EarlierUsage& earlier);

  // Takes a new sample, and the workloads if they were scanned along with it.
  void observe(const Sample& sample, std::optional<std::vector<Workload>> scan, Instant now);
  // Call this in place of `observe` when the node could not be read.
  void observe_failure(Instant now) { update_tripwire(true, now); }
  // Notes that the usage of memory and tasks is still about what the last scan found.
  void observe_no_change(Instant now);

  const Sample& sample() const { return sample_; }
  const std::vector<Workload>& workloads() const { return workloads_; }
  const std::vector<ThresholdMet>& thresholds_met() const { return met_; }
  Pressures pressures(Instant now) const {
    return tracker_.pressures(rules_.settings.transition, now);
  }
  // The pressures that close admission: those whose cause is still there, or nearly so.
  Pressures pressures_for_admission(Instant now) const;
  // A threshold that the last sample would meet under other rules, and does not meet under these.
  std::optional<ThresholdMet> newly_met_under(const EvictionRules& next) const;
  const Tripwire& tripwire() const { return tripwire_; }
  const Victims& victims() const { return victims_; }
  // Whether a shrink is complete: the limits have reached allocatable, and the usage fits.
  bool has_shrunk_to_fit() const;

  // Whether there is anything to decide. If so, scan, and then call `decide_all`.
  bool needs_decision() const;

  // Decides for each due threshold until one has a victim, and records what it has decided.
  std::vector<EvictionDecision> decide_all(Instant now);
  // Chooses the victim, if any, for one threshold. The table in decision.cpp gives the
  // rules.
  EvictionDecision decide(const ThresholdMet& met) const;

  // The slice's peaks of the last ten minutes, counting only the workloads that still run.
  Amount memory_peak() const { return growth_.at(kMemory).peaks() + unowned_memory_; }
  Amount sampled_memory_peak() const {
    return growth_.at(kMemory).sampled_peaks() + unowned_memory_;
  }
  Amount task_peak() const {
    return std::max(growth_.at(kPid).peaks(), sample_.slice_tasks.value_or(Amount{}));
  }
  // Memory that is charged to the slice and belongs to no running workload.
  Amount unowned_memory() const { return unowned_memory_; }
  // The smallest change in a resource that is more than noise.
  Amount resolution(const std::string& resource) const;

 private:
  static std::map<std::string, GrowthTracker> growth_trackers();
  void update_growth_causes(const Resources& grew, Instant now);
  void update_tripwire(bool is_unreadable, Instant now);
  bool is_decidable(const ThresholdMet& met) const;

  void record_victim(const EvictionDecision& decision, Instant now);
  std::optional<EvictionDecision> over_scratch_limit() const;
  std::optional<EvictionDecision> check_memory_was_freed();

  EvictionRules rules_;
  Sample sample_;
  std::vector<Workload> workloads_;
  Resources capacity_;
  Amount unowned_memory_;
  ThresholdTracker tracker_;
  std::vector<ThresholdMet> met_;
  std::map<std::string, GrowthTracker> growth_ = growth_trackers();
  std::map<std::string, GrowthCause> causes_;  // by signal

  // These two hold the ThresholdMet::key of some of the thresholds that are met now.
  std::set<std::string> begun_outside_;   // those that the workloads did not cause
  std::set<std::string> without_victim_;  // those for which `decide` found no victim
  bool has_undecided_scan_ = false;
  Victims victims_;

  // If `unowned_memory_` is at least this after an eviction, the memory of the victims was not
  // freed.
  std::optional<Amount> unfreed_from_;
  Tripwire tripwire_;
  std::optional<Instant> stalling_since_;  // when a stall reached half of its threshold
  Instant now_;                            // of the last sample
};

}  // namespace allot::agent
