#pragma once

#include "cluster/scheduler/model.h"

// Decides when a binding's planned template and count are sent to its node.
namespace allot::cluster {

// How many of a binding's replicas are ready and will stay so. Those that the node may stop as it
// rolls are not counted, nor are any on an offline node.
Count available(const Node& node, const Binding& binding);

// Whether the node is still replacing replicas of an older template.
bool is_rolling(const Binding& binding);

// A node on which replicas of the planned template fail, if there is one. That halts a roll.
std::optional<NodeId> failing_node(const Model& model, const Placement& placement);

// Sends each binding that may be sent now:
//
// - a higher count, once the node is online;
// - the lower count at the source of a move, once the replacements are ready;
// - a new template, as far as maxUnavailable allows.
void dispatch(Model& model, Placement& placement);

}  // namespace allot::cluster
