#pragma once

#include <optional>
#include <vector>

#include "lib/text/duration.h"
#include "resources/amount.h"

namespace allot::agent {

// How much a workload has grown since it last held steady.
struct Growth {
  Amount amount{};
  std::optional<Instant> began{};  // unknown if no agent was running then
  Instant last_rise{};
  bool is_growing = false;
};

// Growth without a pause: every scan during it found a rise.
struct Burst {
  Amount amount{};
  Instant began_after{};  // the last poll that found no change
  Instant first_rise{};   // the first scan that found a rise
  Instant last_rise{};
  Amount grown_by_others{};  // `Moment::grown_by_others` at the last rise
  bool is_start_up = false;  // it began as the workload was first seen
  bool is_timed = true;      // false if no agent was running when it began
};

// Keeps one workload's latest bursts, and finds its present run of growth in them. A run is a
// series of bursts between which the workload has not held steady.
//
// Leaks differ in speed a millionfold, so no fixed time can say what steady is. A pause is judged
// by how the workload grew before it, and by what follows it:
//
//   a job takes 380Mi in a second, and has been still for two    stopped
//   it takes 16Mi more after a minute                            growing, by 16Mi
//   a leak has taken 4Mi every minute, and been still for two    growing, by all that it has taken
//   a leak takes 130Mi, is held up for 3 s, and takes 16Mi       growing, by 146Mi
//   a leak takes 400Mi in a second, and then only 5Mi in 100 ms  growing, by 400Mi
//
// A workload that rises never counts for less than it would have if it had stood still.
class GrowthHistory {
 public:
  // The node at one scan, as this workload sees it.
  struct Moment {
    Instant now;
    Amount least_rise;       // smaller rises are added up until they reach this
    Amount noise;            // a run of less than this may be the noise of any running program
    Amount resolution;       // the smallest change that is clearly more than noise
    Amount grown_by_others;  // by all other workloads together, ever
  };

  explicit GrowthHistory(Instant first_seen) : first_seen_(first_seen) {}
  Instant first_seen() const { return first_seen_; }

  // The workload has risen by `rise` at some time after `since`, if that is known.
  void add(Amount rise, std::optional<Instant> since, const Moment& moment);
  // The run that is going on, or else the one that stopped last.
  Growth growth(const Moment& moment) const;
  // The latest run, however small. It is never marked as growing.
  Growth latest() const;

 private:
  void append(const Burst& burst);

  Instant first_seen_;
  std::vector<Burst> bursts_;  // oldest first
  Burst small_rises_;          // the rises that have yet to add up to `least_rise`

  // Growth that slows down, as when the kernel throttles it, looks like the start of a new run. So
  // this keeps `bursts_` as they were when they showed the most growth. That growth counts until it
  // has stopped, or `bursts_` show as much again.
  std::vector<Burst> largest_;
};

}  // namespace allot::agent
