#include "agent/eviction/growth.h"

#include <utility>

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// A rise that is older than this has nothing to do with a shortage that begins now.
constexpr Duration kOldestRise = 2min;
// A return towards an earlier peak is still going on if its last rise is no older than this.
constexpr Duration kOldestRegrowth = 10s;

// A new workload is scanned within this time of its start.
constexpr Duration kLongestUnseen = 1s;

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
  const bool is_first = !std::exchange(last_, now);
  resolution_ = resolution;
  std::unordered_map<std::uint64_t, History> next;
  next.reserve(workloads.size());
  std::vector<std::tuple<History*, Amount, std::optional<Instant>>> rises;
  Amount total;
  for (const Workload& workload : workloads) {
    const auto usage = workload.usage.find(resource_);
    auto known = histories_.extract(workload.id);
    if (usage == workload.usage.end()) {
      // Its history is kept. Otherwise all its usage would count as growth at the next reading.
      next.insert(std::move(known));
      continue;
    }
    const bool is_new = known.empty();
    History* history = is_new
                           ? &next.emplace(workload.id, History{GrowthHistory{now}}).first->second
                           : &next.insert(std::move(known)).position->second;

    const Amount before = !is_first  ? history->sampled.peak()
                          : earlier_ ? amount_of((*earlier_)[workload.unit], resource_)
                                     : usage->second;
    const Instant since = is_new ? std::max(unchanged_at_, now - kLongestUnseen) : unchanged_at_;
    rises.emplace_back(history, usage->second - before,
                       is_first ? std::nullopt : std::optional{since});
    total += usage->second - before;
    history->grown += usage->second - before;
    record_levels(workload, usage->second, *history);
  }
  grown_ += total;
  for (const auto& [history, rise, since] : rises) {
    if (!rise.is_zero()) history->rises.add(rise, since, moment(*history));
  }

  histories_ = std::move(next);
  unchanged_at_ = now;
  earlier_.reset();
  return is_first ? Amount{} : total;
}

void GrowthTracker::record_levels(const Workload& workload, Amount usage, History& history) const {
  const Instant now = *last_;
  if (usage + noise() <= history.level) {
    history.has_cycled |= !std::exchange(history.regrowth, {}).amount.is_zero();
    history.level = usage;
  } else if (usage >= history.level + noise()) {
    Growth& regrowth = history.regrowth;
    const Amount regained = std::min(usage, history.sampled.peak()) - history.level;
    if (regained >= noise()) {
      regrowth = {regrowth.amount + regained, regrowth.began.value_or(unchanged_at_), now};
    }
    history.level = usage;
  }
  history.sampled.record(usage, now);
  const Amount kernel_peak = resource_ == kMemory ? workload.memory_peak : Amount{};
  if (std::exchange(history.kernel_peak, kernel_peak) < kernel_peak)
    history.with_spikes.record(kernel_peak - workload.memory_cache, now);
  history.with_spikes.record(usage, now);
}

Growth GrowthTracker::growth(std::uint64_t id) const {
  const auto found = histories_.find(id);
  return found == histories_.end() ? Growth{} : found->second.rises.growth(moment(found->second));
}

std::optional<Growth> GrowthTracker::first_regrowth(std::uint64_t id) const {
  const auto found = histories_.find(id);
  if (found == histories_.end() || found->second.has_cycled) return std::nullopt;
  Growth regrowth = found->second.regrowth;
  regrowth.is_growing =
      !regrowth.amount.is_zero() && *last_ - regrowth.last_rise <= kOldestRegrowth;
  return regrowth.is_growing ? std::optional{regrowth} : std::nullopt;
}

// Real growth comes first. Then comes the upswing of a workload that goes up and down, and last a
// rise that may be noise, so that even a very slow leak is found.
std::optional<std::pair<std::uint64_t, Growth>> GrowthTracker::last_to_rise() const {
  enum Kind { kNoise, kCycle, kGrowth };
  std::optional<std::pair<std::uint64_t, Growth>> best;
  std::tuple<Kind, Instant, Amount> best_key;
  const auto consider = [&](std::uint64_t id, const Growth& rise, Kind kind) {
    const std::tuple key{kind, rise.last_rise, rise.amount};
    if (rise.amount.is_zero() || *last_ - rise.last_rise > kOldestRise) return;
    if (best && key <= best_key) return;
    best = {id, rise};
    best_key = key;
  };
  for (const auto& [id, history] : histories_) {
    const Growth run = growth(id);
    if (run.is_growing) return std::nullopt;
    if (run.amount >= noise()) consider(id, run, kGrowth);
    consider(id, history.rises.latest(), kNoise);
    consider(id, history.regrowth, history.has_cycled ? kCycle : kGrowth);
  }
  return best;
}

Instant GrowthTracker::first_seen(std::uint64_t id) const {
  const auto found = histories_.find(id);
  return found == histories_.end() ? Instant::max() : found->second.rises.first_seen();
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

}  // namespace allot::agent
