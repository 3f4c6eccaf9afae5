#include "agent/eviction/growth.h"

#include <cmath>
#include <utility>

namespace allot::agent {
namespace {

// Scores also decay with time, so that growth at a start long ago does not count against a
// workload.
constexpr std::chrono::duration<double> kHalfLife = std::chrono::minutes{2};
// A score below this fraction of the resolution is the noise of any running program.
constexpr double kNoiseFraction = 1.0 / 16;
// GrowthCause averages over this many resolutions, because machine-wide readings are estimates and
// noisier than a cgroup's.
constexpr double kCauseResolutions = 4;

double to_double(Amount amount) { return static_cast<double>(amount.count()); }

// Each update computes score * old_weight + growth * growth_weight. This is an exponential moving
// average over units of growth instead of time, so a score never exceeds the resolution.
struct DecayWeights {
  double old_weight;
  double growth_weight;
};

DecayWeights decay_weights(double change, double resolution, Duration elapsed) {
  const double kept = std::exp(-change / resolution);
  return {kept * std::exp2(-elapsed / kHalfLife),
          change > 0 ? resolution * (1 - kept) / change : 0};
}

}  // namespace

void PeakWindow::record(Amount value, Instant now) {
  const std::int64_t minute = now.time_since_epoch() / std::chrono::minutes{1};
  const auto size = std::ssize(minutes_);
  for (std::int64_t passed = std::max(minute_, minute - size) + 1; passed <= minute; ++passed) {
    minutes_.at((passed + size) % size) = last_;
  }
  minute_ = minute;
  last_ = value;
  minutes_.at(minute % size) = std::max(minutes_.at(minute % size), value);
}

Amount GrowthTracker::observe(const std::vector<Workload>& workloads, Amount resolution,
                              Instant now) {
  std::unordered_map<std::uint64_t, History> next;
  std::vector<std::pair<History*, Amount>> rises;
  next.reserve(workloads.size());
  Amount total;
  for (const Workload& workload : workloads) {
    const auto usage = workload.usage.find(resource_);
    if (usage == workload.usage.end()) continue;
    History& history = next[workload.id] = histories_[workload.id];
    const Amount before = last_      ? history.sampled.peak()
                          : earlier_ ? amount_of((*earlier_)[workload.unit], resource_)
                                     : usage->second;
    const Amount rise = usage->second - before;
    rises.emplace_back(&history, rise);
    total += rise;
    history.sampled.record(usage->second, now);
    const Amount kernel_peak = resource_ == kMemory ? workload.memory_peak : Amount{};
    if (std::exchange(history.kernel_peak, kernel_peak) < kernel_peak) {
      history.with_spikes.record(kernel_peak - workload.memory_cache, now);
    }
    history.with_spikes.record(usage->second, now);
  }
  const auto [old_weight, growth_weight] =
      decay_weights(to_double(total), to_double(resolution), now - last_.value_or(now));
  top_score_ = 0;
  for (const auto& [history, rise] : rises) {
    history->score = history->score * old_weight + to_double(rise) * growth_weight;
    top_score_ = std::max(top_score_, history->score);
  }
  histories_ = std::move(next);
  resolution_ = resolution;
  earlier_.reset();
  return std::exchange(last_, now) ? total : Amount{};
}

Amount GrowthTracker::score(std::uint64_t id, bool growth_is_cause) const {
  const double noise = to_double(resolution_) * kNoiseFraction;
  const double least = growth_is_cause ? std::min(noise, top_score_ / 2) : noise;
  const auto found = histories_.find(id);
  if (found == histories_.end() || found->second.score < least) return {};
  return Amount{static_cast<std::int64_t>(found->second.score)};
}

Amount GrowthTracker::sampled_peaks() const {
  Amount total;
  for (const auto& [id, history] : histories_) total += history.sampled.peak();
  return total;
}

Amount GrowthTracker::peaks() const {
  Amount total;
  for (const auto& [id, history] : histories_) total += history.with_spikes.peak();
  return total;
}

void GrowthCause::observe(Amount workloads_grew, Amount outside, Amount resolution, Instant now) {
  const double change = to_double(outside) - to_double(outside_usage_.value_or(outside));
  const auto [old_weight, growth_weight] =
      decay_weights(to_double(workloads_grew) + std::abs(change),
                    to_double(resolution) * kCauseResolutions, now - last_);
  workload_score_ = workload_score_ * old_weight + to_double(workloads_grew) * growth_weight;
  outside_score_ = outside_score_ * old_weight + change * growth_weight;
  outside_usage_ = outside;
  last_ = now;
}

}  // namespace allot::agent
