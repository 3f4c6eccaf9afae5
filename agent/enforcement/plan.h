#pragma once

#include "agent/enforcement/property_checkpoint.h"
#include "agent/enforcement/shrink.h"
#include "agent/enforcement/slice_limits.h"
#include "agent/enforcement/system_protection.h"
#include "resources/conditions.h"

// Decides which limits to set now. Nothing here reads or changes the machine.
namespace allot::agent {

// What the running workloads need. The peaks are those of the last ten minutes.
struct WorkloadDemand {
  Amount memory_requests{};
  Amount memory_peak{};
  Amount task_peak{};
  Amount pinned_cache{};  // page cache that their MemoryMin keeps from being reclaimed
  bool must_fit = false;  // the deadline of `allot set --evict-after` has passed
  bool wants_tripwire = true;
  // Where the kernel counts hugepages against memory limits: the pools' size, and how much of them
  // the workloads use. The limits are raised by these, since allocatable memory has neither.
  Amount hugepage_pools{};
  Amount hugepages_used{};
  std::optional<SystemMemory> system{};
};

struct EnforcementPlan {
  std::string slice{};  // the workload slice's cgroup
  SliceLimits limits{};
  // The memory limits of each cgroup that gets a MemoryMax. Only the workload slice is evicted
  // from; the others have an eviction limit only as the starting point of their next shrink.
  std::map<std::string, MemoryLimits> memory{};
  Amount tasks_max = Amount::unlimited();  // of the workload slice
  bool has_tripwire = false;               // the slice gets a MemoryHigh, unless it is lifted
  bool more_steps = false;                 // the next pass can lower a limit further
  // Set if a limit is still above its goal, or the tripwire is lifted.
  std::optional<ConditionReason> problem{};

  // The workloads' memory usage above which one is evicted. It is allocatable, except in a shrink.
  std::optional<Amount> eviction_limit() const {
    return memory.contains(slice) ? std::optional{memory.at(slice).eviction_limit} : std::nullopt;
  }
};

// Whether a unit's limits are still above its `goal`, so that the plan will depend on its usage.
bool is_above_goal(const UnitState& unit, const Limits& goal, bool is_workload_slice,
                   const Breakdown& breakdown, Amount hugepage_pools);

// Returns the limits to set now: those of `goal_limits`, except that the memory limits and the
// workload slice's TasksMax are lowered only as far as is safe for the running work.
EnforcementPlan plan_enforcement(const Settings& settings, const Breakdown& breakdown,
                                 const Units& units, const WorkloadDemand& demand);

Amount cpu_weight(const UnitState& unit);

}  // namespace allot::agent
