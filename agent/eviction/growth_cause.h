#pragma once

#include <optional>

#include "lib/text/duration.h"
#include "resources/amount.h"

namespace allot::agent {

// Tells whether the workloads or the rest of the machine caused the most recent growth in the usage
// of a resource.
//
// Each side has a score, which is roughly its part of the last few `resolution` units of growth,
// whether those took a millisecond or an hour. To that end, both scores decay whenever either side
// grows.
class GrowthCause {
 public:
  // `outside` is the present usage of everything but the workloads. A fall in it cancels a rise.
  void observe(Amount workloads_grew, Amount outside, Amount resolution, Instant now);
  bool is_workloads() const { return workload_score_ > 0 && workload_score_ > outside_score_; }

 private:
  double workload_score_ = 0;
  double outside_score_ = 0;
  std::optional<Amount> outside_usage_;
  Instant last_;
};

}  // namespace allot::agent
