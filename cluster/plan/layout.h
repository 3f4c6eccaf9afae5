#pragma once

#include <unordered_map>

#include "cluster/plan/model.h"

namespace allot {

// How one workload lies over its groups, and how many more replicas each has room for. It is good
// until the model changes.
class Layout {
 public:
  struct Held {
    Count planned = 0;
    Count sent = 0;
    std::vector<NodeId> nodes;
  };
  using NodeTest = std::function<bool(NodeId)>;

  // Nodes that `allowed` refuses have no room.
  Layout(const Model& all, const Placement& workload, NodeTest allowed = nullptr);

  const Model& model;
  const Placement& placement;
  const Rules& rules;

  const Grouping& grouping() const { return *grouping_; }
  // kNone for a node that the workload's rules do not pick.
  GroupId group_of(NodeId node) const;
  // With the nodes that the rules no longer pick under kNone.
  const std::unordered_map<GroupId, Held>& held() const { return held_; }
  Count planned_in(GroupId group) const;
  Count groups_in_use() const { return groups_in_use_; }
  const Template& template_in(GroupId group) const;

  Count room_on(NodeId node, const Template& replica) const;
  // On a node where the workload has no holding.
  Count room_on_other(NodeId node, const Template& replica) const {
    if ((model.traits(node) & replica.traits) != replica.traits) return 0;
    Count room = rules.max_per_node;
    for (const auto& [column, amount] : replica.needs) {
      const std::int64_t free = model.free(column, node);
      if (free < amount) return 0;
      if (free < __int128_t{amount} * room) room = free / amount;
    }
    return is_choosy_ && !admits(node, replica) ? 0 : room;
  }
  // Counted node by node. It stops counting at `enough`, and at the group's maximum.
  Count room_in(GroupId group, Count enough) const;
  // Calls `visit(group, room)` for each group that the workload has no holding in.
  template <typename Visit>
  void for_each_other_group(const Visit& visit) const {
    for (GroupId group = 0; group < grouping_->names.size(); ++group) {
      if (!held_.empty() && held_.contains(group)) continue;
      const Template& replica = rules.overrides.empty() ? *rules.base : template_in(group);
      Count room = 0;
      for (const NodeId node : grouping_->members(group)) room += room_on_other(node, replica);
      visit(group, std::min(room, rules.max_per_group));
    }
  }

 private:
  bool admits(NodeId node, const Template& replica) const;

  std::shared_ptr<const Grouping> grouping_;
  NodeTest allowed_;
  bool is_choosy_;
  std::unordered_map<GroupId, Held> held_;
  Count groups_in_use_ = 0;
};

// How many replicas of a template a holding could come to, counting its own room as free.
Count most_on(const Model& model, NodeId node, const Holding& holding, const Template& replica);

// Compares seats / weight of two groups exactly. Webster's method weighs a group's next replica at
// 2n + 1 seats, and its last at 2n - 1.
inline std::strong_ordering compare_shares(Count seats, Count weight, Count other_seats,
                                           Count other_weight) {
  return __int128_t{seats} * other_weight <=> __int128_t{other_seats} * weight;
}

}  // namespace allot
