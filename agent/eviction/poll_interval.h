#pragma once

#include "agent/eviction/sampler.h"
#include "agent/eviction/thresholds.h"

namespace allot::agent {

// Decides how soon to look again: rarely while nothing moves, ever sooner as a line comes near.
class PollInterval {
 public:
  // `resolution` is the smallest change of memory that tells anything.
  void observe(const EvictionRules& rules, const Sample& sample, Amount resolution, Instant now);
  void observe_no_change();

  // Whether usage has risen above its last `peak` by as much as the room that is left. A scan is
  // then worth its cost: without it, a workload that grew earlier could not be told from the one
  // that later crosses the limit.
  bool is_closing_in(const Sample& sample, Amount peak) const;

  bool has_changed(const Counters& before, const Counters& now) const;
  Duration until_next_poll(bool has_workloads, bool has_tripwire) const;
  // How long to ignore the tripwire, which page cache alone trips thousands of times a second.
  Duration event_pause() const;

 private:
  // How much more memory reaches the eviction limit or the machine's threshold.
  Amount room() const { return std::min(slice_room_, machine_room_); }
  Duration until_reached() const;

  Amount resolution_;
  Amount slice_room_ = Amount::unlimited();    // below the line
  Amount machine_room_ = Amount::unlimited();  // above the hard threshold
  Amount margin_;                              // from there to the kernel's OOM killer
  Amount gap_ = Amount::unlimited();           // from the line to the same
  Amount used_;
  Amount tasks_;
  std::optional<Instant> last_;
  double bytes_per_microsecond_ = 0;
  Duration calm_{};
};

}  // namespace allot::agent
