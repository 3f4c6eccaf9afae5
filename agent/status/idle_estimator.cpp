#include "agent/status/idle_estimator.h"

#include <cmath>

namespace allot::agent {

// How fast a past peak of usage fades from the idle estimate.
constexpr std::chrono::duration<double> kHalfLife = std::chrono::minutes{2};
// Rises are limited because each one is a new status, which every reporter has to send.
constexpr Duration kBetweenRises = std::chrono::minutes{1};

void IdleEstimator::observe(const Resources& in_use, Instant now) {
  const auto kept = std::llround(std::exp2(-(now - last_) / kHalfLife) * 1e9);
  for (const auto& [name, sample] : in_use) {
    smoothed_[name] = sample + (smoothed_[name] - sample).scaled(kept, 1'000'000'000);
  }
  last_ = now;
}

Resources IdleEstimator::offer(const Resources& capacity, const Resources& allocatable,
                               double margin_percent) {
  const bool may_rise = last_ - raised_at_ >= kBetweenRises;
  Resources offer;
  for (const auto& [name, min_step] : {std::pair{kCpu, 50_mcpu}, std::pair{kMemory, 16_MiB}}) {
    const Amount total = amount_of(capacity, name);
    const Amount margin = total.scaled(std::llround(margin_percent * 100), 10'000);
    const Amount unused = total - amount_of(smoothed_, name, total) - margin;
    const Amount step = std::max(total.percent(1).rounded_down_to(min_step), min_step);
    // The offer rises only when a step and a half more is free, so that it does not flap.
    Amount& offered = offered_[name];
    if (unused >= offered + step.percent(150) && (may_rise || offered.is_zero())) {
      offered = unused.rounded_down_to(step);
      raised_at_ = last_;
    }
    if (unused < offered) offered = unused.rounded_down_to(step);
    offer[name] = std::min(offered, amount_of(allocatable, name));
  }
  return offer;
}

}  // namespace allot::agent
