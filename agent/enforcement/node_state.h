#pragma once

#include "agent/enforcement/plan.h"
#include "agent/workloads/allocations.h"

namespace allot::agent {

// How far the last plan is in force.
struct EnforcementStatus {
  EnforcementPlan plan{};
  std::optional<ConditionReason> problem{};  // why the Enforced condition is false
  SliceLimits in_kernel{};                   // what the kernel showed for the plan's properties
};

// What the last reconcile pass found. Only Agent writes it.
struct NodeState {
  Capacity capacity;
  std::optional<std::string> warning;  // about how capacity was read
  Breakdown breakdown;
  bool must_fit = false;  // the deadline of `allot set --evict-after` has passed
  std::optional<ConditionReason> unmet_prerequisite;
  std::string slice;     // the cgroup whose usage is measured
  bool governs = false;  // allot limits that cgroup and evicts from it; otherwise it only reports
  EnforcementStatus enforcement;
  std::optional<ConditionReason> not_ready;

  // Sets `unmet_prerequisite`, and derives `slice` and `governs` from it and the settings.
  void set_prerequisite(const Settings& settings, std::optional<ConditionReason> unmet);
  // Divides the known capacity by the newest settings, before their limits can be applied.
  void update_breakdown(const Settings& settings);

  bool awaits_systemd_version() const {
    return unmet_prerequisite && unmet_prerequisite->reason == reasons::kApplying;
  }
  // Whether the eviction limit is still above a lowered allocatable.
  bool is_shrinking_memory() const;
  NodeOffer offer(const Settings& settings) const;
};

}  // namespace allot::agent
