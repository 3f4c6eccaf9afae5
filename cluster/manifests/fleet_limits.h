#pragma once

#include "cluster/scheduler/model.h"

namespace allot::cluster {

// Refuses workloads that, in place of their namesakes, would make the fleet larger than it may be.
void check_fleet_limits(const Model& model, const std::vector<api::WorkloadSpec>& edited);
// For edits by a tenant itself, which must not use up the fleet's limits.
void check_tenant_limits(const Model& model, const std::string& tenant,
                         const std::vector<api::WorkloadSpec>& edited);

// In bytes, and no less than the planner and the store will keep for it.
std::size_t size_of_templates(const api::WorkloadSpec& spec);

}  // namespace allot::cluster
