#include "agent/enforcement/shrink.h"

namespace allot::agent {
namespace {

// The kernel takes about a fifth of a second to reclaim this much.
constexpr Amount kReclaimStep = 256_MiB;
constexpr Amount kSpareTasks{16};

Amount with_margin(Amount usage) { return usage.percent(110).rounded_up_to(1_MiB); }

}  // namespace

MemoryLimits next_memory_limits(const MemoryLimits& goal, std::optional<Amount> eviction_limit,
                                Amount max, const MemoryDemand& demand) {
  const Amount gap = goal.max - goal.eviction_limit;
  // The eviction limit starts a gap below MemoryMax at the highest. If someone else has set
  // MemoryMax too close to the peak for that, it starts halfway between the two.
  const Amount peak = std::max(demand.peak, demand.now.usage);
  const Amount highest = std::max(max - gap, std::min(peak, max) + (max - peak).percent(50));
  const Amount before = std::min(eviction_limit.value_or(highest), highest);

  Amount needed = std::max(demand.requests, with_margin(peak));
  // Work that has stayed within the goal needs no margin above it.
  if (std::max(demand.peak, demand.now.working()) <= goal.eviction_limit) needed = demand.requests;
  // An allocatable of zero only closes admission. Lowering the limits for it would starve the
  // running work of page cache.
  if (goal.eviction_limit <= kLeastMemory && !demand.peak.is_zero()) needed = before;
  // Once --evict-after has made the usage fit, earlier peaks and requests no longer count.
  if (demand.must_fit && demand.now.working() <= goal.eviction_limit) needed = {};

  // Each limit has a floor, and comes down to it by no more than one step of reclaim.
  const Amount after_step = demand.now.charged - kReclaimStep;
  const Amount limit_floor = std::max(goal.eviction_limit, std::min(before, needed));
  const Amount next_limit = std::max(limit_floor, std::min(before, after_step));
  // Usage can be above the eviction limit if something else has raised MemoryMax meanwhile.
  const Amount safe = demand.now.usage > next_limit ? with_margin(demand.now.usage) : next_limit;
  const Amount max_floor = std::max(goal.max, std::min(max, safe + gap));
  const Amount next_max = std::max(max_floor, std::min(max, after_step));
  return {next_limit, next_max, next_limit > limit_floor || next_max > max_floor};
}

Amount next_tasks_max(Amount goal, Amount in_force, Amount peak) {
  // Eviction takes a slice within 1% of TasksMax to be out of tasks, so the goal must clear that.
  if (peak.percent(101) < goal) return goal;
  return std::max(goal, std::min(in_force, peak.percent(110) + kSpareTasks));
}

}  // namespace allot::agent
