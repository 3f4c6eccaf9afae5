#pragma once

#include "agent/enforcement/slice_limits.h"
#include "api/fields.h"

// Fills in the parts of a NodeStatus.
namespace allot::agent {

// Sets the node's name, labels, capacity, allocatable and thresholds, the source of each value, and
// any warnings about the settings.
void describe_breakdown(const Settings& settings, const Capacity& capacity,
                        const Breakdown& breakdown, api::NodeStatus& status);
void describe_limits(const SliceLimits& limits, api::NodeStatus& status);
// Usage is rounded, so that noise does not make a new status.
void describe_workloads(const std::vector<Workload>& workloads, const Resources& usage,
                        api::NodeStatus& status);

}  // namespace allot::agent
