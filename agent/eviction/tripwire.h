#pragma once

#include "agent/eviction/reclaim_watch.h"

namespace allot::agent {

// The kernel holds the slice at the tripwire, and has failed to reclaim.
struct Throttle {
  Instant since;
  Amount excess{};   // over the tripwire, without dirty pages
  Amount deficit{};  // the part of that which an eviction must free to be of use
};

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
    Amount memory_gap;  // from the eviction limit to MemoryMax
    Amount resolution;
    bool is_unreadable;  // `sample` is out of date
    bool has_no_victim;  // the slice is over its limit, and nobody will be evicted for that
    bool has_workloads;
  };
  void update(const Inputs& inputs, Instant now);

  // It turns false if the slice is over its limit with no victim, or stays over it, throttled or
  // unreadable for three seconds. It is true again once usage is clearly below the limit.
  bool is_wanted() const { return is_wanted_; }
  // Whether it may have to be lifted or put back at any moment.
  bool needs_frequent_samples() const;
  std::optional<Throttle> throttle() const { return throttle_; }

 private:
  struct Lift {
    Instant at;
    Amount usage;
    // The tripwire returns at this usage, which is halfway to MemoryMax. It is unlimited unless
    // reclaim was failing.
    Amount dangerous_usage;
  };

  void lift(const Inputs& inputs, bool is_over, Instant now);
  bool may_return(const Inputs& inputs, Instant now) const;
  void update_throttle(const Inputs& inputs, Instant now);

  bool is_wanted_ = true;
  Instant sampled_at_;
  std::optional<Instant> over_since_;
  ReclaimWatch reclaim_;
  std::optional<Throttle> throttle_;
  // Set if it was lifted while allot's own figure was within the limit, until the slice fits again.
  std::optional<Lift> lifted_;
};

}  // namespace allot::agent
