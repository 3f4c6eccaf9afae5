#pragma once

#include "agent/eviction/alarms.h"
#include "agent/eviction/sensors.h"

namespace allot {

// Decides how soon to look again: rarely while nothing moves, ever sooner as a line comes near.
class Pace {
 public:
  // `resolution` is the smallest change of memory that tells anything.
  void observe(const EvictionRules& rules, const Readings& readings, Amount resolution,
               Instant now);
  void observe_stillness();

  // At the last look: the workloads' memory, and how much more reaches the nearer line.
  Amount used() const { return used_; }
  Amount room() const { return std::min(slice_room_, machine_room_); }

  bool is_news(const Glance& before, const Glance& now) const;
  Duration until_next_glance(bool has_workloads, bool has_tripwire) const;
  // How long to ignore the tripwire, which page cache alone trips thousands of times a second.
  Duration hush() const;

 private:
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

}  // namespace allot
