#pragma once

#include "lib/text/duration.h"
#include "resources/resource.h"

namespace allot::agent {

// The cpu and memory that the whole machine has left unused. It falls at once and rises slowly, so
// that a scheduler is not lured by a lull.
class IdleRoom {
 public:
  void observe(const Resources& in_use, Instant now);
  // In steps of about 1% of capacity. A resource that has not been measured has no idle room.
  Resources offer(const Resources& capacity, const Resources& allocatable, double margin_percent);

 private:
  Resources smoothed_;
  Resources offered_;
  Instant last_;
  Instant raised_;
};

}  // namespace allot::agent
