#include "agent/enforcement/shrink.h"

namespace allot {
namespace {

// About a fifth of a second of reclaiming.
constexpr Amount kStep = 256_MiB;
constexpr Amount kSpareTasks{16};

Amount with_margin(Amount usage) { return usage.percent(110).rounded_up_to(1_MiB); }

}  // namespace

MemoryLine follow(const MemoryLine& goal, std::optional<Amount> line, Amount kernel_limit,
                  const MemoryDemand& demand) {
  const Amount gap = goal.limit - goal.line;
  // Under a limit that someone else has brought close, the line goes halfway there from the peak.
  const Amount peak = std::min(std::max(demand.peak, demand.now.usage), kernel_limit);
  const Amount highest = std::max(kernel_limit - gap, peak + (kernel_limit - peak).percent(50));
  const Amount before = std::min(line.value_or(highest), highest);
  Amount needed = std::max(demand.requests, with_margin(std::max(demand.peak, demand.now.usage)));
  // Zero closes admission. Squeezing what still runs would starve it of page cache.
  if (goal.line <= kLeastMemory && !demand.peak.is_zero()) needed = before;
  if (demand.must_fit && demand.now.usage - demand.now.dirty <= goal.line) needed = {};
  const Amount one_step = demand.now.charged - kStep;

  const Amount resting = std::max(goal.line, std::min(before, needed));
  const Amount next = std::max(resting, std::min(before, one_step));
  // Usage can be past the line if something else raised the limit meanwhile.
  const Amount safe = demand.now.usage > next ? with_margin(demand.now.usage) : next;
  const Amount resting_limit = std::max(goal.limit, std::min(kernel_limit, safe + gap));
  const Amount limit = std::max(resting_limit, std::min(kernel_limit, one_step));
  return {next, limit, next > resting || limit > resting_limit};
}

Amount follow_tasks(Amount goal, Amount kernel_limit, Amount peak) {
  // Within 1% of the limit, the slice counts as out of tasks.
  if (peak.percent(101) < goal) return goal;
  return std::max(goal, std::min(kernel_limit, peak.percent(110) + kSpareTasks));
}

}  // namespace allot
