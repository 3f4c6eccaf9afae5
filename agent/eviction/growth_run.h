#pragma once

#include <optional>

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

// Joins one workload's rises into runs, and tells whether the latest run is still going on.
//
// Leaks differ in speed a millionfold, so no fixed time can say that growth has stopped. Each run
// is judged by its own rhythm: it has stopped once it pauses for three times as long as it lately
// did. For example:
//
//   a job takes 380Mi in a second, and has been still for two    stopped
//   a leak has taken 4Mi every minute, and been still for two    growing, by all that it has taken
//   the first job takes 16Mi more after a minute                 growing, by 16Mi
class GrowthRun {
 public:
  // The node at one scan.
  struct Moment {
    Instant now;
    Amount least_rise;     // smaller rises are added up until they reach this
    Amount noise;          // a run of less than this may be the noise of any running program
    Amount resolution;     // the smallest change that is clearly more than noise
    Amount grown_on_node;  // by all workloads together, ever
  };

  // The workload has risen by `rise` at some time after `since`.
  void add(Amount rise, std::optional<Instant> since, const Moment& moment);
  // The latest run, or the one before if the latest may be noise.
  Growth growth(const Moment& moment) const;
  // The latest run, however small.
  const Growth& latest() const { return run_.growth; }

 private:
  struct Run {
    Growth growth{};
    Duration longest_pause{};  // it shrinks as the run goes on without one
    Amount grown_on_node{};    // at the last rise

    // How much it would grow in `time` at its average pace.
    Amount expected_in(Duration time) const;
  };

  // Earlier runs of like size, one after the other, that have not been joined to the present one.
  struct Stairs {
    int steps = 0;
    Amount amount{};
    std::optional<Instant> began{};
  };

  static bool is_within_rhythm(const Run& run, Duration pause);
  bool goes_on(Amount rise, Duration pause, const Moment& moment) const;
  bool was_held_up(Instant now) const;
  void join_earlier(Amount resolution);

  Run run_;
  // The run before. The present one proves to be the rest of it on reaching `to_join_`: half of
  // that run, or half of what it would have added during the pause.
  Run earlier_;
  Amount to_join_;
  Stairs stairs_;
  Amount uncounted_;
};

}  // namespace allot::agent
