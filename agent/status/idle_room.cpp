#include "agent/status/idle_room.h"

#include <cmath>

namespace allot::agent {
namespace {

constexpr std::chrono::duration<double> kHalfLife = std::chrono::minutes{2};
// Each rise is a new status, and a write to every upstream.
constexpr Duration kBetweenRises = std::chrono::minutes{1};

}  // namespace

void IdleRoom::observe(const Resources& in_use, Instant now) {
  const auto kept = std::llround(std::exp2(-(now - last_) / kHalfLife) * 1e9);
  for (const auto& [name, sample] : in_use) {
    smoothed_[name] = sample + (smoothed_[name] - sample).scaled(kept, 1'000'000'000);
  }
  last_ = now;
}

Resources IdleRoom::offer(const Resources& capacity, const Resources& allocatable,
                          double margin_percent) {
  const bool may_rise = last_ - raised_ >= kBetweenRises;
  Resources offer;
  for (const auto& [name, grain] : {std::pair{kCpu, 50_mcpu}, std::pair{kMemory, 16_MiB}}) {
    const Amount whole = amount_of(capacity, name);
    const Amount margin = whole.scaled(std::llround(margin_percent * 100), 10'000);
    const Amount left = whole - amount_of(smoothed_, name, whole) - margin;
    const Amount step = std::max(whole.percent(1).rounded_down_to(grain), grain);
    // It rises only from well inside the next step, so that it does not flap.
    Amount& offered = offered_[name];
    if (left >= offered + step.percent(150) && (may_rise || offered.is_zero())) {
      offered = left.rounded_down_to(step);
      raised_ = last_;
    }
    if (left < offered) offered = left.rounded_down_to(step);
    offer[name] = std::min(offered, amount_of(allocatable, name));
  }
  return offer;
}

}  // namespace allot::agent
