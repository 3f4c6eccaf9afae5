#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "agent/workloads/workload.h"
#include "lib/text/duration.h"

// Who made the most recent growth of one resource.
//
// "Recent" is measured in growth more than in time: each score fades as others grow, so it tells
// whose were the last `resolution` bytes, whether those took a millisecond or an hour. And only a
// workload's new highs count, so one that merely cycles is not growing.
namespace allot::agent {

// The highest value of the last ten minutes.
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

// What each unit used when the last agent last reported.
using EarlierUsage = std::map<std::string, Resources>;

class GrowthTracker {
 public:
  explicit GrowthTracker(std::string resource) : resource_(std::move(resource)) {}

  // Returns how much the workloads grew together. What is there at the first look has not grown.
  Amount observe(const std::vector<Workload>& workloads, Amount resolution, Instant now);

  // Before the first look: lets that one tell who grew while no agent was watching.
  void restore_usage(EarlierUsage earlier) { earlier_ = std::move(earlier); }
  // Zero unless the workload is growing. Where growth is known to be the cause, however slow, the
  // fastest counts as growing.
  Amount score(std::uint64_t id, bool growth_is_cause) const;

  // Sums of the ten-minute peaks of the workloads last observed: as sampled, and with the spikes
  // between samples that the kernel's high-water mark gives away.
  Amount sampled_peaks() const;
  Amount peaks() const;

 private:
  struct History {
    PeakWindow sampled;
    PeakWindow spikes;
    Amount high_water;
    double score = 0;
  };

  std::string resource_;
  std::unordered_map<std::uint64_t, History> histories_;
  Amount resolution_;
  double top_score_ = 0;
  std::optional<Instant> last_;
  std::optional<EarlierUsage> earlier_;
};

// Whether the workloads or something else made the most recent growth.
class GrowthCause {
 public:
  // `outside` is the level of everything else, whose rises and falls cancel out.
  void observe(Amount workloads_grew, Amount outside, Amount resolution, Instant now);
  bool is_workloads() const { return inside_ > 0 && inside_ > outside_; }

 private:
  double inside_ = 0;
  double outside_ = 0;
  std::optional<Amount> level_;
  Instant last_;
};

}  // namespace allot::agent
