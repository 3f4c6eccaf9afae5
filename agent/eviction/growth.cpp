#include "agent/eviction/growth.h"

#include <cmath>
#include <utility>

namespace allot::agent {
namespace {

// Growth also fades with time, so that a start long ago is not held against a workload.
constexpr std::chrono::duration<double> kHalfLife = std::chrono::minutes{2};
// A smaller part of the resolution is the noise of any running program.
constexpr double kLeastShare = 1.0 / 16;
// Machine-wide figures are estimates, and noisier than a cgroup's.
constexpr double kBlameResolutions = 4;

double real(Amount amount) { return static_cast<double>(amount.count()); }

// A score becomes score * old + growth * fresh, which never passes the resolution.
struct Fade {
  double old;
  double fresh;
};

Fade fade(double moved, double resolution, Duration elapsed) {
  const double kept = std::exp(-moved / resolution);
  return {kept * std::exp2(-elapsed / kHalfLife), moved > 0 ? resolution * (1 - kept) / moved : 0};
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
    const Amount high_water = resource_ == kMemory ? workload.memory_peak : Amount{};
    if (std::exchange(history.high_water, high_water) < high_water) {
      history.spikes.record(high_water - workload.memory_cache, now);
    }
    history.spikes.record(usage->second, now);
  }
  const auto [old, fresh] = fade(real(total), real(resolution), now - last_.value_or(now));
  top_score_ = 0;
  for (const auto& [history, rise] : rises) {
    history->score = history->score * old + real(rise) * fresh;
    top_score_ = std::max(top_score_, history->score);
  }
  histories_ = std::move(next);
  resolution_ = resolution;
  earlier_.reset();
  return std::exchange(last_, now) ? total : Amount{};
}

Amount GrowthTracker::score(std::uint64_t id, bool growth_is_cause) const {
  const double noise = real(resolution_) * kLeastShare;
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
  for (const auto& [id, history] : histories_) total += history.spikes.peak();
  return total;
}

void GrowthCause::observe(Amount workloads_grew, Amount outside, Amount resolution, Instant now) {
  const double change = real(outside) - real(level_.value_or(outside));
  const auto [old, fresh] = fade(real(workloads_grew) + std::abs(change),
                                 real(resolution) * kBlameResolutions, now - last_);
  inside_ = inside_ * old + real(workloads_grew) * fresh;
  outside_ = outside_ * old + change * fresh;
  level_ = outside;
  last_ = now;
}

}  // namespace allot::agent
