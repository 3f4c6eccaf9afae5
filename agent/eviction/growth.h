#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "agent/eviction/growth_history.h"
#include "agent/workloads/workload.h"

// Follows how each workload's usage of one resource has grown.
//
// A workload grows when its usage exceeds its own peak of the last ten minutes, so one that only
// goes up and down is not growing.
namespace allot::agent {

// Tracks the highest value of the last ten minutes.
class PeakWindow {
 public:
  // The previous value is taken to have lasted until `now`.
  void record(Amount value, Instant now);
  Amount peak() const { return *std::ranges::max_element(minutes_); }

 private:
  std::array<Amount, 11> minutes_{};  // ten whole ones and the present one
  std::int64_t minute_ = 0;
  Amount last_;
};

// Each workload's usage, by unit name, in the last status from before allotd restarted.
using EarlierUsage = std::map<std::string, Resources>;

class GrowthTracker {
 public:
  // `least_rise` is the smallest rise that counts at all.
  GrowthTracker(std::string resource, Amount least_rise)
      : resource_(std::move(resource)), least_rise_(least_rise) {}

  // Returns how much the workloads have grown together since the last call, or zero for the first.
  // `resolution` is the smallest change on this node that is clearly more than noise.
  Amount observe(const std::vector<Workload>& workloads, Amount resolution, Instant now);
  // Notes that usage is still about what the last `observe` found.
  void observe_no_change(Instant now) { unchanged_at_ = now; }
  // Call this before the first `observe`, which then counts the growth that happened while no agent
  // was running.
  void restore_usage(EarlierUsage earlier) { earlier_ = std::move(earlier); }

  const std::string& resource() const { return resource_; }
  // The workload's latest run of growth, as of the last `observe`.
  Growth growth(std::uint64_t id) const;
  // How it has risen again towards an earlier peak, if it is doing so now, and for the first time.
  std::optional<Growth> first_regrowth(std::uint64_t id) const;
  // If no workload is growing, the one whose usage rose last within two minutes, and that rise. It
  // may only have returned towards an earlier peak.
  std::optional<std::pair<std::uint64_t, Growth>> last_to_rise() const;
  // A run of less than this may be the noise of any running program.
  Amount noise() const { return std::max(least_rise_.scaled(4, 1), resolution_.scaled(1, 16)); }
  // When the workload was first observed.
  Instant first_seen(std::uint64_t id) const;

  // The sum of the ten-minute peaks of the workloads last observed. `sampled_peaks` counts only
  // what the samples saw. `peaks` also counts spikes between samples, which memory.peak reveals.
  Amount sampled_peaks() const;
  Amount peaks() const;

 private:
  struct History {
    GrowthHistory rises;
    Amount grown{};  // its part of `grown_`
    PeakWindow sampled{};
    PeakWindow with_spikes{};
    Amount kernel_peak{};  // memory.peak at the last sample

    // How usage has risen again since it last fell, and whether it has done so before.
    Growth regrowth{};
    Amount level{};  // the usage at the last rise or fall that was more than noise
    bool has_cycled = false;
  };

  void record_levels(const Workload& workload, Amount usage, History& history) const;
  GrowthHistory::Moment moment(const History& history) const {
    return {*last_, least_rise_, noise(), resolution_, grown_ - history.grown};
  }

  std::string resource_;
  Amount least_rise_;
  Amount resolution_;
  std::unordered_map<std::uint64_t, History> histories_;
  Amount grown_;  // by all workloads together, ever
  std::optional<Instant> last_;
  Instant unchanged_at_;
  std::optional<EarlierUsage> earlier_;
};

}  // namespace allot::agent
