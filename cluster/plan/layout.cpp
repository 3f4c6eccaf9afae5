#include "cluster/plan/layout.h"

namespace allot {

Count most_on(const Model& model, NodeId node, const Holding& holding, const Template& replica) {
  Count most = kMostReplicas;
  for (const auto& [column, amount] : replica.needs) {
    most = std::min(most, (model.free(column, node) + booked(holding, column)) / amount);
  }
  return std::max<Count>(most, 0);
}

Layout::Layout(const Model& all, const Placement& workload, NodeTest allowed)
    : model(all),
      placement(workload),
      rules(workload.rules),
      grouping_(all.grouping(rules)),
      allowed_(std::move(allowed)),
      is_choosy_(allowed_ || !rules.spec.user().empty()) {
  for (const auto& [node, holding] : placement.holdings) {
    const GroupId group = group_of(node);
    Held& held = held_[group];
    if (group != Grouping::kNone && held.planned == 0 && holding.planned > 0) ++groups_in_use_;
    held.planned += holding.planned;
    held.sent += holding.sent;
    held.nodes.push_back(node);
  }
}

GroupId Layout::group_of(NodeId node) const {
  const GroupId group = grouping_->group_of[node];
  const bool weighs = group != Grouping::kNone && rules.weight_of(grouping_->names[group]) > 0;
  return weighs ? group : Grouping::kNone;
}

Count Layout::planned_in(GroupId group) const {
  const auto found = held_.find(group);
  return found == held_.end() ? 0 : found->second.planned;
}

const Template& Layout::template_in(GroupId group) const {
  return *rules.template_for(grouping_->names[group]);
}

bool Layout::admits(NodeId node, const Template& replica) const {
  return model.node(node).can_run(replica) && (!allowed_ || allowed_(node));
}

Count Layout::room_on(NodeId node, const Template& replica) const {
  const auto found = placement.holdings.find(node);
  if (found == placement.holdings.end()) return room_on_other(node, replica);
  const Holding& holding = found->second;
  if (((model.traits(node) | kHasSlot) & replica.traits) != replica.traits ||
      holding.shunned_until != WallTime{} || !admits(node, replica)) {
    return 0;
  }
  const Count most = std::min(most_on(model, node, holding, replica), rules.max_per_node);
  return std::max<Count>(most - holding.planned, 0);
}

Count Layout::room_in(GroupId group, Count enough) const {
  enough = std::clamp<Count>(rules.max_per_group - planned_in(group), 0, enough);
  const Template& replica = template_in(group);
  Count room = 0;
  for (const NodeId node : grouping_->members(group)) {
    if (room >= enough) break;
    room += room_on(node, replica);
  }
  return std::min(room, enough);
}

}  // namespace allot
