#pragma once

#include "cluster/scheduler/model.h"

// Takes replicas out of the plan where they cannot stay. Growth then finds them another place.
namespace allot::cluster {

// From a node whose plan no longer fits: the lowest priority first, and no more than needed.
// Returns the workloads that lost some.
std::vector<Placement*> displace_overbooked(Model& model, NodeId node);

// From nodes that are lost or draining, that refused or evicted them, or that cannot hold them
// under the present template.
void displace_unwelcome(Model& model, Placement& placement, WallTime now);

// For a workload whose policy or selector was edited. Replicas on a node that is only silent or
// cordoned stay, if the rules still pick it.
void displace_for_new_rules(Model& model, Placement& placement);

// Whether a node may be tried again: its time has come, or the clock has been set back.
bool is_shun_over(WallTime until, WallTime now);

}  // namespace allot::cluster
