#pragma once

#include <unordered_map>

#include "cluster/scheduler/model.h"

namespace allot::cluster {

// A view of one workload by group: how many replicas each group has, and its room, which is the
// number of further replicas that fit. Any change to the model makes the view out of date.
class Layout {
 public:
  // The sums over the workload's bindings in one group, and the nodes of those bindings.
  struct Bound {
    Count planned = 0;
    Count sent = 0;
    std::vector<NodeId> nodes;
  };

  // `excluded`, if given, is indexed by node. A node that is marked in it counts as having no room.
  Layout(const Model& all, const Placement& workload, const std::vector<bool>* excluded = nullptr);

  const Model& model;
  const Placement& placement;
  const Rules& rules;

  const Grouping& grouping() const { return *grouping_; }
  // kNone for a node that the selector does not match, or whose group has no weight.
  GroupId group_of(NodeId node) const;
  // The groups in which the workload has bindings. Bindings on nodes that the rules no longer match
  // are under kNone.
  const std::unordered_map<GroupId, Bound>& bound() const { return bound_; }
  Count planned_in(GroupId group) const;
  Count groups_in_use() const { return groups_in_use_; }
  const Template& template_in(GroupId group) const;

  Count room_on(NodeId node, const Template& replica) const;
  // A faster room_on, for a node where the workload has no binding.
  Count room_on_unbound(NodeId node, const Template& replica) const;
  // The room in one group. It stops counting at `enough`, and at maxPerGroup.
  Count room_in(GroupId group, Count enough) const;
  // The room in every group, by GroupId. This is several times faster than calling room_in for
  // each.
  const std::vector<Count>& rooms() const;

 private:
  bool is_eligible(NodeId node, const Template& replica) const;
  std::vector<Count> rooms_ignoring_bindings() const;

  std::shared_ptr<const Grouping> grouping_;
  const std::vector<bool>* excluded_;
  std::unordered_map<GroupId, Bound> bound_;
  Count groups_in_use_ = 0;
  mutable std::vector<Count> rooms_;
};

// How many replicas of a template fit on a node, if the room that `binding` takes up were free.
Count most_on(const Model& model, NodeId node, const Binding& binding, const Template& replica);

// Compares divisor / weight of two groups, without rounding.
//
// Replicas are divided by Webster's method: the next goes to the group with the lowest (2n + 1) /
// weight, where n is the number that it has, and the first to be removed comes from the group with
// the highest (2n - 1) / weight. With weights 3 and 1, the quotients are 1/3, 1, 5/3, ... and 1, 3,
// ..., so four replicas are divided 3 to 1.
inline std::strong_ordering compare_shares(Count divisor, Count weight, Count other_divisor,
                                           Count other_weight) {
  return __int128_t{divisor} * other_weight <=> __int128_t{other_divisor} * weight;
}

}  // namespace allot::cluster
