#include "cluster/scheduler/layout.h"

#include <numeric>

namespace allot::cluster {
namespace {

// Added before a quotient of doubles is truncated. It is far above the rounding error and below
// one, so the result is never too small.
constexpr double kSlack = 0.25;

// How many replicas may be planned on a node that takes no new ones: as many as it was already sent
// of this template. So reverting an edit that the node never received leaves the node as it was.
Count still_kept(const Node& node, const Binding& binding, const Template& replica) {
  const bool stays = !binding.leaving && !node.draining && (!node.online || node.can_run(replica));
  return stays && binding.sent_template.get() == &replica ? binding.sent : 0;
}

}  // namespace

Count most_on(const Model& model, NodeId node, const Binding& binding, const Template& replica) {
  Count most = kMostReplicas;
  for (const auto& [column, amount] : replica.needs) {
    most = std::min(most, (model.free(column, node) + booked(binding, column)) / amount);
  }
  return std::max<Count>(most, 0);
}

Layout::Layout(const Model& all, const Placement& workload, const std::vector<bool>* excluded)
    : model(all),
      placement(workload),
      rules(workload.rules),
      grouping_(all.grouping(rules)),
      excluded_(excluded) {
  for (const auto& [node, binding] : placement.bindings) {
    const GroupId group = group_of(node);
    Bound& bound = bound_[group];
    if (group != Grouping::kNone && bound.planned == 0 && binding.planned > 0) ++groups_in_use_;
    bound.planned += binding.planned;
    bound.sent += binding.sent;
    bound.nodes.push_back(node);
  }
}

GroupId Layout::group_of(NodeId node) const {
  const GroupId group = grouping_->group_of[node];
  const bool weighs = group != Grouping::kNone && rules.weight_of(grouping_->names[group]) > 0;
  return weighs ? group : Grouping::kNone;
}

Count Layout::planned_in(GroupId group) const {
  const auto found = bound_.find(group);
  return found == bound_.end() ? 0 : found->second.planned;
}

const Template& Layout::template_in(GroupId group) const {
  return *rules.template_for(grouping_->names[group]);
}

bool Layout::is_eligible(NodeId node, const Template& replica) const {
  return (excluded_ == nullptr || !(*excluded_)[node]) &&
         (replica.spec.user().empty() || model.node(node).can_run(replica));
}

Count Layout::room_on_unbound(NodeId node, const Template& replica) const {
  if ((model.traits(node) & replica.traits) != replica.traits || !is_eligible(node, replica))
    return 0;
  return std::min(most_on(model, node, {}, replica), rules.max_per_node);
}

Count Layout::room_on(NodeId node, const Template& replica) const {
  const auto found = placement.bindings.find(node);
  if (found == placement.bindings.end()) return room_on_unbound(node, replica);
  const Binding& binding = found->second;
  if (binding.backoff_until != WallTime{}) return 0;
  const bool schedulable = ((model.traits(node) | kHasSlot) & replica.traits) == replica.traits &&
                           is_eligible(node, replica);
  const Count most =
      std::min({schedulable ? kMostReplicas : still_kept(model.node(node), binding, replica),
                most_on(model, node, binding, replica), rules.max_per_node});
  return std::max<Count>(most - binding.planned, 0);
}

Count Layout::room_in(GroupId group, Count enough) const {
  enough = std::clamp<Count>(rules.max_per_group - planned_in(group), 0, enough);
  if (!rooms_.empty()) return std::min(rooms_[group], enough);
  const Template& replica = template_in(group);
  Count room = 0;
  for (const NodeId node : grouping_->nodes_in(group)) {
    if (room >= enough) break;
    room += room_on(node, replica);
  }
  return std::min(room, enough);
}

// Each node's room for the base template, in the order of Grouping::nodes, as if the workload had
// no bindings. Planning a large fleet spends its time here, so the inner loop neither divides nor
// branches.
std::vector<Count> Layout::rooms_ignoring_bindings() const {
  const std::span<const NodeId> nodes = grouping_->nodes;
  const Template& replica = *rules.base;
  const std::uint8_t traits = replica.traits;
  std::vector<Count> rooms(nodes.size(), rules.max_per_node);
  for (const Template::Need need : replica.needs) {
    const std::int64_t* column = model.free(need.column).data();
    const double inverse = 1 / static_cast<double>(need.amount);
    const auto fit = [=](NodeId node, Count room) {
      const std::int64_t free = std::max<std::int64_t>(column[node], 0);
      // The estimate is exact or one too high, which the next line corrects.
      const Count near =
          std::min(static_cast<Count>(static_cast<double>(free) * inverse + kSlack), room);
      return near - static_cast<Count>(near * need.amount > free);
    };
    std::transform(nodes.begin(), nodes.end(), rooms.begin(), rooms.begin(), fit);
  }
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    if ((model.traits(nodes[at]) & traits) != traits) rooms[at] = 0;
  }
  for (std::size_t at = 0;
       (excluded_ != nullptr || !replica.spec.user().empty()) && at < nodes.size(); ++at) {
    if (!is_eligible(nodes[at], replica)) rooms[at] = 0;
  }
  return rooms;
}

const std::vector<Count>& Layout::rooms() const {
  if (!rooms_.empty()) return rooms_;
  std::vector<Count> rooms = rooms_ignoring_bindings();
  for (const auto& [node, binding] : placement.bindings) {
    if (grouping_->group_of[node] == Grouping::kNone) continue;
    rooms[grouping_->place_of[node]] = room_on(node, *rules.base);
  }
  // Sum by group in place. A group's index is never above that of its first node, so no figure is
  // overwritten before it is read.
  const std::vector<std::uint32_t>& starts = grouping_->starts;
  const Count most = rules.max_per_group;
  for (GroupId group = 0; group + 1 < starts.size(); ++group) {
    rooms[group] = std::min(
        std::accumulate(rooms.begin() + starts[group], rooms.begin() + starts[group + 1], Count{}),
        most);
  }
  rooms.resize(grouping_->names.size());
  for (const auto& [group, bound] : bound_) {
    if (group != Grouping::kNone)
      rooms[group] = std::clamp<Count>(most - bound.planned, 0, rooms[group]);
  }
  for (const auto& [name, replica] : rules.overrides) {
    const GroupId group = grouping_->find(name);
    if (group != Grouping::kNone) rooms[group] = room_in(group, kMostReplicas);
  }
  return rooms_ = std::move(rooms);
}

}  // namespace allot::cluster
