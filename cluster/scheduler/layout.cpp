#include "cluster/scheduler/layout.h"

#include <numeric>

namespace allot::cluster {
namespace {

// Far above the error in a quotient of two doubles, and below one.
constexpr double kSlack = 0.25;

// A node that takes nothing new keeps what it was sent, when an edit that it never got is taken
// back.
Count still_kept(const Node& node, const Holding& holding, const Template& replica) {
  const bool stays = !holding.leaving && !node.draining && (!node.online || node.can_run(replica));
  return stays && holding.sent_template.get() == &replica ? holding.sent : 0;
}

}  // namespace

Count most_on(const Model& model, NodeId node, const Holding& holding, const Template& replica) {
  Count most = kMostReplicas;
  for (const auto& [column, amount] : replica.needs) {
    most = std::min(most, (model.free(column, node) + booked(holding, column)) / amount);
  }
  return std::max<Count>(most, 0);
}

Layout::Layout(const Model& all, const Placement& workload, const std::vector<bool>* shut)
    : model(all),
      placement(workload),
      rules(workload.rules),
      grouping_(all.grouping(rules)),
      shut_(shut) {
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
  return (shut_ == nullptr || !(*shut_)[node]) &&
         (replica.spec.user().empty() || model.node(node).can_run(replica));
}

Count Layout::room_on_other(NodeId node, const Template& replica) const {
  if ((model.traits(node) & replica.traits) != replica.traits || !admits(node, replica)) return 0;
  return std::min(most_on(model, node, {}, replica), rules.max_per_node);
}

Count Layout::room_on(NodeId node, const Template& replica) const {
  const auto found = placement.holdings.find(node);
  if (found == placement.holdings.end()) return room_on_other(node, replica);
  const Holding& holding = found->second;
  if (holding.shunned_until != WallTime{}) return 0;
  const bool is_open =
      ((model.traits(node) | kHasSlot) & replica.traits) == replica.traits && admits(node, replica);
  const Count most =
      std::min({is_open ? kMostReplicas : still_kept(model.node(node), holding, replica),
                most_on(model, node, holding, replica), rules.max_per_node});
  return std::max<Count>(most - holding.planned, 0);
}

Count Layout::room_in(GroupId group, Count enough) const {
  enough = std::clamp<Count>(rules.max_per_group - planned_in(group), 0, enough);
  if (!rooms_.empty()) return std::min(rooms_[group], enough);
  const Template& replica = template_in(group);
  Count room = 0;
  for (const NodeId node : grouping_->members(group)) {
    if (room >= enough) break;
    room += room_on(node, replica);
  }
  return std::min(room, enough);
}

// By place in the grouping, for the base template and as if the workload held nothing. Planning a
// large fleet spends its time here, so the loops neither divide nor branch.
std::vector<Count> Layout::rooms_for_a_stranger() const {
  const std::span<const NodeId> nodes = grouping_->nodes;
  const Template& replica = *rules.base;
  const std::uint8_t traits = replica.traits;
  std::vector<Count> rooms(nodes.size(), rules.max_per_node);
  for (const Template::Need need : replica.needs) {
    const std::int64_t* column = model.free(need.column).data();
    const double inverse = 1 / static_cast<double>(need.amount);
    const auto fit = [=](NodeId node, Count room) {
      const std::int64_t free = std::max<std::int64_t>(column[node], 0);
      // It is right or one too many.
      const Count near =
          std::min(static_cast<Count>(static_cast<double>(free) * inverse + kSlack), room);
      return near - static_cast<Count>(near * need.amount > free);
    };
    std::transform(nodes.begin(), nodes.end(), rooms.begin(), rooms.begin(), fit);
  }
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    if ((model.traits(nodes[at]) & traits) != traits) rooms[at] = 0;
  }
  for (std::size_t at = 0; (shut_ != nullptr || !replica.spec.user().empty()) && at < nodes.size();
       ++at) {
    if (!admits(nodes[at], replica)) rooms[at] = 0;
  }
  return rooms;
}

const std::vector<Count>& Layout::rooms() const {
  if (!rooms_.empty()) return rooms_;
  std::vector<Count> rooms = rooms_for_a_stranger();
  for (const auto& [node, holding] : placement.holdings) {
    if (grouping_->group_of[node] == Grouping::kNone) continue;
    rooms[grouping_->place_of[node]] = room_on(node, *rules.base);
  }
  // Each group's sum takes the place of an earlier node's figure.
  const std::vector<std::uint32_t>& starts = grouping_->starts;
  const Count most = rules.max_per_group;
  for (GroupId group = 0; group + 1 < starts.size(); ++group) {
    rooms[group] = std::min(
        std::accumulate(rooms.begin() + starts[group], rooms.begin() + starts[group + 1], Count{}),
        most);
  }
  rooms.resize(grouping_->names.size());
  for (const auto& [group, held] : held_) {
    if (group != Grouping::kNone)
      rooms[group] = std::clamp<Count>(most - held.planned, 0, rooms[group]);
  }
  for (const auto& [name, replica] : rules.overrides) {
    const GroupId group = grouping_->find(name);
    if (group != Grouping::kNone) rooms[group] = room_in(group, kMostReplicas);
  }
  return rooms_ = std::move(rooms);
}

}  // namespace allot::cluster
