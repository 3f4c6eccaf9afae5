#pragma once

#include "cluster/scheduler/model.h"

// When what is planned for a node is sent to it.
namespace allot::cluster {

// The ready replicas that can be counted on: less those that the node may stop as it rolls.
Count assured(const Node& node, const Holding& holding);

// Whether the node is still replacing replicas of an older template.
bool is_rolling(const Holding& holding);

// The node on which replicas of the present template fail, if any.
std::optional<NodeId> failing_node(const Model& model, const Placement& placement);

// Sends growth once its node is heard, the source of a move once its replacement is ready, and a
// new template within maxUnavailable.
void dispatch(Model& model, Placement& placement);

}  // namespace allot::cluster
