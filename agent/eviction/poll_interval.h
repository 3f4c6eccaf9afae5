#pragma once

#include "agent/eviction/sampler.h"
#include "agent/eviction/thresholds.h"

namespace allot::agent {

// Decides how soon to read the node again. The interval doubles while usage stays the same, and
// shortens as memory usage nears a limit.
//
// The headroom is how much more memory the workloads can use before they reach the eviction limit
// or the machine's hard threshold. While usage grows, the next poll comes in half the time that it
// needs to use up the headroom. For example, with 100Mi left and growth of 500Mi a second, the next
// poll is in at most 100 ms.
class PollInterval {
 public:
  // `resolution` is the smallest change of memory usage that is more than noise.
  void observe(const EvictionRules& rules, const Sample& sample, Amount resolution, Instant now);
  // Call this in place of `observe` after a poll in which `has_changed` was false.
  void observe_no_change(Instant now);

  // Whether usage has risen above `peak`, its level at earlier scans, by as much as the headroom
  // that is left. A scan is then worth its cost: without it, a workload that grew earlier could not
  // be told from the one that later crosses the limit.
  bool is_nearing_limit(const Sample& sample, Amount peak) const;

  // Whether the counters differ by enough to call for a full sample.
  bool has_changed(const Counters& before, const Counters& now) const;
  Duration until_next_poll(bool has_workloads, bool has_tripwire) const;
  // How long to ignore memory events after one. Page cache alone can raise thousands a second.
  Duration event_pause() const;

 private:
  Amount headroom() const { return std::min(slice_headroom_, machine_headroom_); }
  Duration half_time_to_limit() const;
  void forget_old_rate(Instant now);

  Amount resolution_;
  Amount slice_headroom_ = Amount::unlimited();    // until the eviction limit
  Amount machine_headroom_ = Amount::unlimited();  // until the hard threshold
  Amount hard_threshold_;                          // of the machine's memory.available
  Amount gap_ = Amount::unlimited();               // from the eviction limit to MemoryMax
  // The slice's usage at the last sample, and the time of that sample.
  Amount used_;
  Amount tasks_;
  std::optional<Instant> last_;
  double bytes_per_microsecond_ = 0;  // at the last rise, which was at `rose_at_`
  Instant rose_at_;
  // The interval before growth is considered. It doubles with each poll that finds no change.
  Duration base_interval_{};
};

}  // namespace allot::agent
