#pragma once

#include "agent/eviction/sample.h"
#include "lib/text/duration.h"

namespace allot::agent {

// Tells from the kernel's counts whether it is failing to reclaim down to the tripwire.
//
// A failure shows in one of two ways. If the attempts are quick, the slice climbs above the
// tripwire and stays there. If each attempt scans a large cache, that holds the allocating process
// back so much that the slice hardly passes the tripwire, and only the scanning shows.
class ReclaimWatch {
 public:
  void observe(const Sample& sample, Instant now);

  // Whether the slice is clearly above the tripwire, and something in it is allocating.
  bool is_reclaiming_above() const { return is_reclaiming_above_; }
  // Since when the kernel has reclaimed next to nothing.
  std::optional<Instant> failing_since() const { return failing_since_; }
  // Whether that has gone too far to be a passing overshoot or one slow attempt.
  bool has_failed(Instant now) const;

 private:
  // What the kernel has done, since the slice was made or within some time.
  struct Counts {
    Amount attempts{};         // for the tripwire
    Amount attempts_inside{};  // for the limits of cgroups inside the slice
    Amount scanned_pages{};
    Amount reclaimed_pages{};

    Counts since(const Counts& earlier) const;
    bool is_scan_in_vain() const;
  };

  Amount above_;                // how far the slice was above the tripwire at the last sample
  std::optional<Counts> last_;  // at the last sample, if the slice was at the tripwire or above
  Counts before_;               // when reclaim was last not failing
  Instant attempted_at_;
  Instant scanned_in_vain_at_;
  bool is_reclaiming_above_ = false;
  bool is_conclusive_ = false;  // the slice stays above, or its cache was scanned again and again
  std::optional<Instant> failing_since_;
};

}  // namespace allot::agent
