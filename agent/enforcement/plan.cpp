#include "agent/enforcement/plan.h"

#include <fmt/format.h>

namespace allot::agent {
namespace {

Amount in_kernel(const UnitState& unit, Property property) {
  return value_or_unset(unit.kernel, property).amount;
}

MemoryLimits memory_goal(const UnitState& unit, const Limits& goal, bool is_workload_slice,
                         const Breakdown& breakdown) {
  const Amount max = std::min(goal.at(Property::kMemoryMax).amount,
                              unit.administrator_limit(Property::kMemoryMax).amount);
  const Amount allocatable = breakdown.shares.at(kMemory).allocatable.value;
  return {is_workload_slice ? std::clamp(allocatable, std::min(kLeastMemory, max), max) : max, max};
}

bool is_memory_above(const UnitState& unit, const MemoryLimits& goal) {
  return unit.exists && (unit.eviction_limit.value_or(Amount::unlimited()) > goal.eviction_limit ||
                         in_kernel(unit, Property::kMemoryMax) > goal.max);
}

MemoryLimits plan_memory(const UnitState& unit, const MemoryLimits& goal,
                         const WorkloadDemand& demand) {
  if (!is_memory_above(unit, goal)) return goal;
  MemoryDemand memory{unit.memory, demand.memory_peak, demand.memory_requests, demand.must_fit};
  memory.now.usage += demand.pinned_cache;
  return next_memory_limits(goal, unit.eviction_limit, in_kernel(unit, Property::kMemoryMax),
                            memory);
}

void plan_tasks(const UnitState& unit, const WorkloadDemand& demand, EnforcementPlan& plan) {
  Amount& tasks = plan.limits[plan.slice][Property::kTasksMax].amount;
  const Amount goal = tasks;
  const Amount present = in_kernel(unit, Property::kTasksMax);
  if (goal < present && !demand.must_fit) tasks = next_tasks_max(goal, present, demand.task_peak);
  plan.tasks_max = tasks;
  if (tasks == goal) return;
  plan.shrinking = {reasons::kShrinking,
                    fmt::format("the limit on tasks is {}, and falls to {} as the work lets it",
                                tasks.count(), goal.count())};
}

}  // namespace

Amount cpu_weight(const UnitState& unit) {
  return as_in_kernel(Property::kCpuWeight, {in_kernel(unit, Property::kCpuWeight)}).amount;
}

bool is_above_goal(const UnitState& unit, const Limits& goal, bool is_workload_slice,
                   const Breakdown& breakdown) {
  return value_or_unset(goal, Property::kTasksMax).amount < in_kernel(unit, Property::kTasksMax) ||
         (goal.contains(Property::kMemoryMax) &&
          is_memory_above(unit, memory_goal(unit, goal, is_workload_slice, breakdown)));
}

EnforcementPlan plan_enforcement(const Settings& settings, const Breakdown& breakdown,
                                 const Units& units, const WorkloadDemand& demand) {
  const std::string slice = systemd::slice_cgroup(settings.workload_slice.value);
  EnforcementPlan plan{slice,
                       goal_limits(settings, breakdown, cpu_weight(units.at(kSystemCgroup)))};
  if (plan.limits.contains(slice) && plan.limits[slice].contains(Property::kTasksMax)) {
    plan_tasks(units.at(slice), demand, plan);
  }
  for (auto& [cgroup, limits] : plan.limits) {
    if (!limits.contains(Property::kMemoryMax)) continue;
    const UnitState& unit = units.at(cgroup);
    const MemoryLimits goal = memory_goal(unit, limits, cgroup == slice, breakdown);
    const MemoryLimits next = plan_memory(unit, goal, cgroup == slice ? demand : WorkloadDemand{});
    plan.memory[cgroup] = next;
    plan.more_steps |= next.more_steps;
    limits[Property::kMemoryMax] = {next.max};
    if (cgroup == slice) {
      plan.has_tripwire = limits.erase(Property::kMemoryHigh) > 0;
      if (plan.has_tripwire && demand.wants_tripwire)
        limits[Property::kMemoryHigh] = {next.eviction_limit};
      // The kernel honours a workload's MemoryLow only as far as its slice has as much.
      limits[Property::kMemoryLow] = {std::min(demand.memory_requests, next.eviction_limit)};
    } else if (next.max > goal.max) {
      plan.shrinking = {reasons::kShrinking, cgroup + " uses more than its ceiling"};
    }
  }
  return plan;
}

}  // namespace allot::agent
