#pragma once

#include <unordered_map>

#include "cluster/scheduler/model.h"

namespace allot::cluster {

// How one workload lies over its groups, and how many more replicas each has room for. It is good
// until the model changes.
class Layout {
 public:
  struct Held {
    Count planned = 0;
    Count sent = 0;
    std::vector<NodeId> nodes;
  };

  // The nodes in `shut` have no room.
  Layout(const Model& all, const Placement& workload, const std::vector<bool>* shut = nullptr);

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
  Count room_on_other(NodeId node, const Template& replica) const;
  // Counted node by node. It stops counting at `enough`, and at the group's maximum.
  Count room_in(GroupId group, Count enough) const;
  // The same for every group, several times faster than one by one.
  const std::vector<Count>& rooms() const;

 private:
  bool admits(NodeId node, const Template& replica) const;
  std::vector<Count> rooms_for_a_stranger() const;

  std::shared_ptr<const Grouping> grouping_;
  const std::vector<bool>* shut_;
  std::unordered_map<GroupId, Held> held_;
  Count groups_in_use_ = 0;
  mutable std::vector<Count> rooms_;
};

// How many replicas of a template a holding could come to, counting its own room as free.
Count most_on(const Model& model, NodeId node, const Holding& holding, const Template& replica);

// Compares seats / weight of two groups exactly. Webster's method weighs a group's next replica at
// 2n + 1 seats, and its last at 2n - 1.
inline std::strong_ordering compare_shares(Count seats, Count weight, Count other_seats,
                                           Count other_weight) {
  return __int128_t{seats} * other_weight <=> __int128_t{other_seats} * weight;
}

}  // namespace allot::cluster
