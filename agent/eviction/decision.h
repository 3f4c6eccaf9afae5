#pragma once

#include "agent/eviction/growth.h"
#include "agent/eviction/ranking.h"
#include "agent/eviction/thresholds.h"
#include "agent/eviction/victims.h"

// Decides who, if anyone, is evicted for one threshold. Nothing here keeps state or does I/O.
namespace allot::agent {

// What to do about one threshold. Its candidates point into the workloads that it was made from.
struct EvictionDecision {
  ThresholdMet met;
  std::vector<Candidate> ranking{};
  std::optional<Candidate> victim{};
  std::string why_nobody{};
  Duration grace{};  // from SIGTERM to SIGKILL
  // The victim was chosen earlier, and all that is decided now is to end its grace period.
  bool ends_grace = false;
};

// All that is known about a threshold that is met. `growth` and `resolution` are of its resource.
struct Situation {
  const EvictionRules& rules;
  const std::vector<Workload>& workloads;
  const GrowthTracker& growth;
  const Victims& victims;
  Instant now;
  Amount resolution;  // the smallest change that is more than noise
  Amount unowned_memory;
  bool began_outside;        // it was first met by growth that was not the workloads'
  bool workloads_grew_last;  // the most recent growth was theirs
  // These matter only for a stall, and for throttling at the tripwire.
  std::uint64_t stalled_workload;
  Instant stalling_since;
  Instant throttled_since;
};

// The workloads that could be evicted: all but critical ones and those that have had SIGKILL.
std::vector<Candidate> candidates_among(const std::vector<Workload>& workloads,
                                        const Victims& victims, const GrowthTracker& growth);

EvictionDecision decide_victim(const ThresholdMet& met, const Situation& situation);

}  // namespace allot::agent
