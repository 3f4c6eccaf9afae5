#pragma once

#include "agent/enforcement/node_state.h"
#include "agent/eviction/sample.h"
#include "agent/eviction/tripwire.h"

namespace allot::agent {

// All that eviction takes from the settings and from the limits in force.
struct EvictionRules {
  Thresholds hard{};
  EvictionSettings settings{};
  std::optional<Amount> eviction_limit{};   // nothing if the slice's memory is not limited
  Amount memory_gap = Amount::unlimited();  // from the eviction limit to MemoryMax
  Amount tasks_max = Amount::unlimited();
  Resources must_fit{};  // allocatable once `allot set --evict-after` is due; else empty
  Amount allocatable_memory{};
  Amount
      reserved_memory{};  // all that is neither allocatable, the hard threshold nor a hugepage pool
  bool has_tripwire = false;
  bool may_evict = true;  // false where allot only reports
};

// A signal's threshold as an amount, or zero if it has none.
Amount threshold_level(const Thresholds& thresholds, const std::string& signal, Amount capacity);

// The rules that these settings and their breakdown would give on a node in this state.
EvictionRules eviction_rules(const Settings& settings, const Breakdown& breakdown,
                             const NodeState& state);

// The kind of limit that a ThresholdMet is about.
enum class Scope {
  kMachine,       // a resource of the whole machine
  kSlice,         // memory or tasks within the workload slice's limit
  kThrottle,      // the tripwire, above which the kernel holds the slice although its usage is less
  kStall,         // the share of time that a workload waits for memory
  kShrink,        // a lowered allocatable, once the time given by --evict-after is up
  kScratchLimit,  // one workload's own limit on its scratch directory
};

struct ThresholdMet {
  Scope scope;
  std::string signal;    // the name that users see, such as "memory.available"
  std::string resource;  // a key of Workload::usage
  bool soft = false;
  bool due = false;  // its grace period, if it has one, is over
  Amount deficit{};  // what must be freed to get back to the threshold
  Amount wanted{};   // the same, plus the minimum reclaim
  std::string summary{};
  std::map<std::string, std::string> readings{};

  // Tells one threshold from another, across samples.
  std::string key() const {
    return signal + (soft ? " soft" : scope == Scope::kThrottle ? " throttle" : "");
  }
  bool is_slice_memory() const { return scope == Scope::kSlice && resource == kMemory; }
  // Whether it must be relieved at once, without a grace period for the victim.
  bool is_urgent() const { return !soft && scope != Scope::kShrink; }
  ConditionType condition() const {
    return resource == kMemory ? kMemoryPressure : resource == kPid ? kPidPressure : kDiskPressure;
  }
};

// Follows thresholds over time: grace periods, minimum reclaim and pressure conditions, all as
// kubelet has them.
class ThresholdTracker {
 public:
  // Returns the thresholds that are met now, with memory first and hard before soft.
  std::vector<ThresholdMet> update(const EvictionRules& rules, const Sample& sample,
                                   std::size_t workloads, Instant now,
                                   const std::optional<Throttle>& throttle = {});

  // Starts the stall period again. The kernel's average stays high for a while after an eviction.
  void restart_stall() { met_since_.erase(kMemoryStall); }

  // A condition stays true for the transition period after its thresholds were last met.
  Pressures pressures(Duration transition, Instant now) const;

 private:
  std::map<std::string, Instant> met_since_;  // by ThresholdMet::key
  Pressures present_;
  std::map<ConditionType, Instant> last_true_;
};

// Whether the slice is within 10% of its eviction limit. Only then can a stall cause eviction.
bool is_near_eviction_limit(const EvictionRules& rules, const Sample& sample);

}  // namespace allot::agent
