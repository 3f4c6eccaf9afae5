#pragma once

#include "agent/eviction/sample.h"
#include "lib/text/duration.h"

namespace allot::agent {

// Decides whether the slice keeps its MemoryHigh. Above that the kernel throttles every workload
// that allocates, so the slice must not stay there.
//
// It goes by two things: allot's own figure for usage, and whether the kernel has in fact got
// memory.current back down. They differ when the kernel cannot reclaim what allot takes for cache.
class Tripwire {
 public:
  struct Inputs {
    const Sample& sample;
    Amount eviction_limit;
    Amount resolution;
    bool is_unreadable;  // `sample` is out of date
    bool has_no_victim;  // the slice is over its limit, and nobody will be evicted for that
    bool has_workloads;
  };
  void update(const Inputs& inputs, Instant now);

  // It turns false if the slice is over its limit with no victim, or stays over it, throttled or
  // unreadable for three seconds. It is true again once usage is clearly below the limit.
  bool is_wanted() const { return is_wanted_; }
  // Whether those three seconds are running, or may be about to.
  bool is_timing() const { return is_wanted_ && (over_since_ || is_reclaiming_); }
  // Since when the kernel has held the slice above the tripwire and reclaimed next to nothing.
  // Nothing unless that has lasted too long to be a passing overshoot.
  std::optional<Instant> throttled_since(Instant now) const;

 private:
  // The kernel's counts since the slice was made, and how far it is above the tripwire.
  struct Reclaim {
    Amount attempts{};
    Amount pages{};
    Amount above{};
  };
  struct Lift {
    Instant at;
    Amount usage;
  };

  void follow_reclaim(const Inputs& inputs, Instant now);
  bool may_return(const Inputs& inputs, Instant now) const;

  bool is_wanted_ = true;
  std::optional<Instant> over_since_;
  std::optional<Reclaim> last_;  // at the last sample, if the slice was above the tripwire
  Reclaim before_;               // when reclaim was last not failing
  Instant attempted_at_;
  bool is_reclaiming_ = false;  // the slice is above the tripwire, and something is allocating
  std::optional<Instant> failing_since_;
  std::optional<Lift> lifted_;  // if it was lifted while allot's own figure was within the limit
};

}  // namespace allot::agent
