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

bool is_memory_above(const UnitState& unit, const MemoryLimits& goal, Amount hugepage_pools) {
  return unit.exists && (unit.eviction_limit.value_or(Amount::unlimited()) > goal.eviction_limit ||
                         in_kernel(unit, Property::kMemoryMax) > goal.max + hugepage_pools);
}

MemoryLimits plan_memory(const UnitState& unit, const MemoryLimits& goal,
                         const WorkloadDemand& demand) {
  if (!is_memory_above(unit, goal, demand.hugepage_pools)) return goal;
  const Amount max = in_kernel(unit, Property::kMemoryMax);
  MemoryDemand memory{unit.memory, demand.memory_peak, demand.memory_requests, demand.must_fit};
  // A reserved cgroup's ceiling gets no room for hugepages, so there they are usage like any other.
  const Amount hugetlb = demand.hugepage_pools.is_zero() ? unit.memory.hugetlb : Amount{};
  memory.now.usage += demand.pinned_cache + hugetlb;
  memory.now.charged += hugetlb;
  // Cache in the room of unused hugepages is not reclaimed by a step, and must not hold up the
  // next.
  if (!demand.hugepage_pools.is_zero())
    memory.now.charged = std::min(memory.now.charged, max - demand.hugepage_pools);
  return next_memory_limits(goal, unit.eviction_limit, max - demand.hugepages_used, memory);
}

void plan_slice_memory(const UnitState& unit, const MemoryLimits& goal,
                       const WorkloadDemand& demand, EnforcementPlan& plan) {
  const MemoryLimits next = plan.memory.at(plan.slice);
  Limits& limits = plan.limits.at(plan.slice);
  // MemoryMax leaves room for the whole pools, since a job can take all of them at once. It comes
  // down to an administrator's cap only as far as the hugepages in use let it.
  const Amount cap = unit.administrator_limit(Property::kMemoryMax).amount;
  const Amount safe =
      std::min(next.max + demand.hugepages_used, in_kernel(unit, Property::kMemoryMax));
  const Amount max = std::max({next.max, safe, std::min(next.max + demand.hugepage_pools, cap)});
  limits[Property::kMemoryMax] = {max};
  plan.has_tripwire = limits.erase(Property::kMemoryHigh) > 0;
  if (plan.has_tripwire && demand.wants_tripwire) {
    const Amount gap = next.max - next.eviction_limit;
    limits[Property::kMemoryHigh] = {
        std::min(next.eviction_limit + demand.hugepages_used, max - gap)};
  }
  // The kernel honours a workload's MemoryLow only as far as its slice has as much.
  limits[Property::kMemoryLow] = {std::min(demand.memory_requests, next.eviction_limit)};

  const auto falls = [&](const char* limit, Amount from, Amount to) {
    plan.problem = {reasons::kShrinking,
                    fmt::format("{} is at {}, and falls to {} as the work lets it", limit,
                                format_rounded(kMemory, from), format_rounded(kMemory, to))};
  };
  if (next.eviction_limit > goal.eviction_limit) {
    falls("the eviction limit for memory", next.eviction_limit, goal.eviction_limit);
  } else if (next.max > goal.max || max > cap) {
    falls("MemoryMax", max, std::min(goal.max + demand.hugepage_pools, cap));
  } else if (plan.has_tripwire && !demand.wants_tripwire && !plan.problem) {
    plan.problem = {reasons::kTripwireLifted,
                    "MemoryHigh is lifted, because it would stall the slice and no eviction "
                    "relieves it; only MemoryMax holds; see 'allot events'"};
  }
}

void plan_tasks(const UnitState& unit, const WorkloadDemand& demand, EnforcementPlan& plan) {
  Amount& tasks = plan.limits[plan.slice][Property::kTasksMax].amount;
  const Amount goal = tasks;
  const Amount present = in_kernel(unit, Property::kTasksMax);
  if (goal < present && !demand.must_fit) tasks = next_tasks_max(goal, present, demand.task_peak);
  plan.tasks_max = tasks;
  if (tasks == goal) return;
  plan.problem = {reasons::kShrinking,
                  fmt::format("the limit on tasks is {}, and falls to {} as the work lets it",
                              tasks.count(), goal.count())};
}

}  // namespace

Amount cpu_weight(const UnitState& unit) {
  return as_in_kernel(Property::kCpuWeight, {in_kernel(unit, Property::kCpuWeight)}).amount;
}

bool is_above_goal(const UnitState& unit, const Limits& goal, bool is_workload_slice,
                   const Breakdown& breakdown, Amount hugepage_pools) {
  return value_or_unset(goal, Property::kTasksMax).amount < in_kernel(unit, Property::kTasksMax) ||
         (goal.contains(Property::kMemoryMax) &&
          is_memory_above(unit, memory_goal(unit, goal, is_workload_slice, breakdown),
                          is_workload_slice ? hugepage_pools : Amount{}));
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
      plan_slice_memory(unit, goal, demand, plan);
    } else if (next.max > goal.max) {
      plan.problem = {reasons::kShrinking, cgroup + " uses more than its ceiling"};
    }
  }
  if (demand.system && plan.limits.contains(kSystemCgroup)) {
    fit_system_protection(*demand.system, breakdown.shares.at(kMemory).threshold.value,
                          units.at(kSystemCgroup).kernel, plan.limits.at(kSystemCgroup));
  }
  return plan;
}

}  // namespace allot::agent
