#pragma once

#include "lib/text/duration.h"
#include "resources/resource.h"

namespace allot::agent {

// Estimates the cpu and memory that the whole machine leaves unused, for a scheduler to fill. The
// estimate falls at once and rises slowly, so that a short pause in the load attracts no work.
class IdleEstimator {
 public:
  void observe(const Resources& in_use, Instant now);
  // Capacity less the smoothed usage and the margin, in steps of about 1% of capacity, and at most
  // allocatable. It is zero for a resource that has not been observed.
  Resources offer(const Resources& capacity, const Resources& allocatable, double margin_percent);

 private:
  Resources smoothed_;  // usage, which rises at once and decays with a half-life
  Resources offered_;
  Instant last_;
  Instant raised_at_;
};

}  // namespace allot::agent
