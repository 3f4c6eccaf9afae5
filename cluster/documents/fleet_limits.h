#pragma once

#include "cluster/plan/model.h"

namespace allot {

// Refuses workloads that, in place of their namesakes, would make the fleet larger than it may be.
void check_fleet_limits(const Model& model, const std::vector<api::WorkloadSpec>& edited);

}  // namespace allot
