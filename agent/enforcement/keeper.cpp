#include "agent/enforcement/keeper.h"

#include <fmt/format.h>

namespace allot {
namespace {

MemoryLine lower_safely(const Cgroup& cgroup, const UnitState& unit, const MemoryLine& goal,
                        const Load* load) {
  const Amount in_kernel = value_or_unset(unit.kernel, Property::kMemoryMax).amount;
  const bool settled =
      unit.memory_line && *unit.memory_line <= goal.line && in_kernel <= goal.limit;
  if (settled || !unit.exists) return goal;
  MemoryDemand demand;
  Amount pinned;
  if (load != nullptr) {
    const Peaks peaks = load->measure();
    demand = {.requests = load->requests, .must_fit = load->must_fit};
    demand.peak = peaks.memory;
    pinned = peaks.pinned_cache;
  }
  // Without the files, nothing is charged here yet.
  demand.now = cgroup.memory_use().value_or(MemoryUse{});
  demand.now.usage += pinned;
  return follow(goal, unit.memory_line, in_kernel, demand);
}

}  // namespace

Amount system_weight(const UnitState& system) {
  const Limit weight = value_or_unset(system.kernel, Property::kCpuWeight);
  return as_in_kernel(Property::kCpuWeight, weight).amount;
}

Hold hold(const Settings& settings, const Allocation& allocation, const Load& load,
          const Machine& machine, Ledger& ledger, Enforcer& enforcer) {
  const std::string slice = slice_cgroup(settings.workload_slice.value);
  SliceLimits wanted =
      plan_limits(settings, allocation, system_weight(ledger.inspect(kSystemCgroup)));
  Hold result{.slice = slice};
  std::optional<Shortfall> ceiling_held;
  if (wanted.contains(slice) && wanted[slice].contains(Property::kTasksMax)) {
    Amount& tasks = wanted[slice][Property::kTasksMax].amount;
    const Amount goal = tasks;
    const Amount in_kernel =
        value_or_unset(ledger.units()[slice].kernel, Property::kTasksMax).amount;
    if (goal < in_kernel && !load.must_fit)
      tasks = follow_tasks(goal, in_kernel, load.measure().tasks);
    if (tasks > goal) {
      ceiling_held = {kShrinking,
                      fmt::format("the limit on tasks is {}, and falls to {} as the work lets it",
                                  tasks.count(), goal.count())};
    }
    result.most_tasks = tasks;
  }
  for (auto& [cgroup, limits] : wanted) {
    UnitState& unit = cgroup == slice || cgroup == kSystemCgroup ? ledger.units()[cgroup]
                                                                 : ledger.inspect(cgroup);
    const auto ceiling = limits.find(Property::kMemoryMax);
    if (ceiling == limits.end()) continue;
    const Amount limit =
        std::min(ceiling->second.amount, unit.administrators(Property::kMemoryMax).amount);
    const Amount allocatable = allocation.shares.at(kMemory).allocatable.value;
    const MemoryLine goal{
        cgroup == slice ? std::clamp(allocatable, std::min(kLeastMemory, limit), limit) : limit,
        limit};
    const MemoryLine safe =
        lower_safely(machine.cgroup(cgroup), unit, goal, cgroup == slice ? &load : nullptr);
    unit.memory_line = safe.line;
    ceiling->second.amount = safe.limit;
    result.more_steps |= safe.more_steps;
    if (cgroup != slice) {
      if (safe.limit > limit) ceiling_held = {kShrinking, cgroup + " uses more than its ceiling"};
      continue;
    }
    result.line = safe.line;
    result.limit = safe.limit;
    result.has_tripwire = limits.erase(Property::kMemoryHigh) > 0;
    if (result.has_tripwire && load.wants_tripwire) limits[Property::kMemoryHigh] = {safe.line};
    // A workload's own protection counts only up to its slice's.
    limits[Property::kMemoryLow] = {std::min(load.requests, safe.line)};
  }
  result.shortfall = enforcer.apply(wanted, slice);
  if (!result.shortfall) result.shortfall = ceiling_held;
  for (const auto& [cgroup, limits] : wanted) {
    for (const auto& [property, shown] : ledger.units()[cgroup].kernel) {
      if (limits.contains(property)) result.in_kernel[cgroup][property] = shown;
    }
  }
  return result;
}

}  // namespace allot
