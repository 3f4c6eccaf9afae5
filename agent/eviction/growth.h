#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "agent/workloads/workload.h"
#include "lib/text/duration.h"

// Works out which workloads caused the most recent growth in the usage of a resource.
//
// A workload grows when its usage exceeds its own peak of the last ten minutes, so one that only
// goes up and down is not growing. Its score is roughly its part of the last `resolution` units of
// growth on the node, whether those took a millisecond or an hour. To that end, all scores decay
// whenever any workload grows.
//
// For example, with a resolution of 40Mi: A grows by 1Gi, and scores 40Mi. Then B grows by 80Mi. B
// now scores 35Mi and A only 5Mi, although A is far larger.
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
  explicit GrowthTracker(std::string resource) : resource_(std::move(resource)) {}

  // Updates the scores, and returns how much the workloads have grown together since the last call.
  // The first call returns zero.
  Amount observe(const std::vector<Workload>& workloads, Amount resolution, Instant now);

  // Call this before the first `observe`, which then scores the growth that happened while no agent
  // was running. Otherwise all scores start at zero.
  void restore_usage(EarlierUsage earlier) { earlier_ = std::move(earlier); }
  // The workload's score, or zero if that is small enough to be noise. If growth is known to have
  // caused the shortage, scores of at least half the highest count however small they are, so that
  // a very slow leak is still found.
  Amount score(std::uint64_t id, bool growth_is_cause) const;

  // The sum of the ten-minute peaks of the workloads last observed. `sampled_peaks` counts only
  // what the samples saw. `peaks` also counts spikes between samples, which memory.peak reveals.
  Amount sampled_peaks() const;
  Amount peaks() const;

 private:
  struct History {
    PeakWindow sampled;
    PeakWindow with_spikes;
    Amount kernel_peak;  // memory.peak at the last sample
    double score = 0;
  };

  std::string resource_;
  std::unordered_map<std::uint64_t, History> histories_;
  Amount resolution_;
  double top_score_ = 0;
  std::optional<Instant> last_;
  std::optional<EarlierUsage> earlier_;
};

// Tells whether the workloads or the rest of the machine caused the most recent growth. Each side
// has one score, which decays as in GrowthTracker.
class GrowthCause {
 public:
  // `outside` is the present usage of everything but the workloads. A fall in it cancels a rise.
  void observe(Amount workloads_grew, Amount outside, Amount resolution, Instant now);
  bool is_workloads() const { return workload_score_ > 0 && workload_score_ > outside_score_; }

 private:
  double workload_score_ = 0;
  double outside_score_ = 0;
  std::optional<Amount> outside_usage_;
  Instant last_;
};

}  // namespace allot::agent
