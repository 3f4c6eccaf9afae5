#include "agent/eviction/growth_cause.h"

#include <cmath>

namespace allot::agent {
namespace {

// Scores also decay with time, so that growth long ago does not count.
constexpr std::chrono::duration<double> kHalfLife = std::chrono::minutes{2};
// Scores average over this many resolutions, because machine-wide readings are estimates and
// noisier than a cgroup's.
constexpr double kResolutions = 4;

double to_double(Amount amount) { return static_cast<double>(amount.count()); }

}  // namespace

// This is an exponential moving average over units of growth instead of time.
void GrowthCause::observe(Amount workloads_grew, Amount outside, Amount resolution, Instant now) {
  const double outside_change = to_double(outside) - to_double(outside_usage_.value_or(outside));
  const double change = to_double(workloads_grew) + std::abs(outside_change);
  const double span = to_double(resolution) * kResolutions;
  const double kept = std::exp(-change / span);
  const double old_weight = kept * std::exp2(-(now - last_) / kHalfLife);
  const double growth_weight = change > 0 ? span * (1 - kept) / change : 0;
  workload_score_ = workload_score_ * old_weight + to_double(workloads_grew) * growth_weight;
  outside_score_ = outside_score_ * old_weight + outside_change * growth_weight;
  outside_usage_ = outside;
  last_ = now;
}

}  // namespace allot::agent
