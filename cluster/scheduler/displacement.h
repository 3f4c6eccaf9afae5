#pragma once

#include "cluster/scheduler/model.h"

// These functions take replicas out of the plan on nodes where they cannot stay. The planner then
// scales the workload up again, which places them elsewhere.
namespace allot::cluster {

// Makes an overbooked node's plan fit, removing the lowest priority first and no more than is
// needed. Returns the workloads that lost replicas.
std::vector<Placement*> displace_overbooked(Model& model, NodeId node);

// Removes replicas from nodes that are lost or draining, that refused or evicted them, or that
// cannot fit them with the present template. It also starts and ends backoffs.
void displace_infeasible(Model& model, Placement& placement, WallTime now);

// Removes replicas after the policy or selector was edited, so that they are divided again. They
// stay on a node that the rules still match but that could not take them back, such as an offline
// or cordoned one.
void displace_for_new_rules(Model& model, Placement& placement);

// Whether the backoff that lasts until `until` has ended. If `until` is further ahead than the
// longest backoff, the clock was set back, and the backoff counts as ended.
bool is_backoff_over(WallTime until, WallTime now);

}  // namespace allot::cluster
