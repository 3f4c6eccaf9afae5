#pragma once

#include "cluster/scheduler/layout.h"
#include "cluster/scheduler/lottery.h"

namespace allot::cluster {

// Whether replicas go back first to where they were sent and are no longer planned.
enum class Return { kPreferred, kNotPreferred };

// Deals replicas to the nodes of one group, each to the node that has the fewest.
class NodePicker {
 public:
  NodePicker(const Layout& layout, GroupId group, Return going_back);

  // Nothing once the group is full.
  std::optional<NodeId> take();

 private:
  struct Seat {
    NodeId node;
    Count count;
    Count former;
    Count room;
    std::uint64_t lot;
  };
  static bool comes_later(const Seat& left, const Seat& right);
  void offer(NodeId node, Count count, Count former, Count room);

  const Layout& layout_;
  const Template& replica_;
  std::span<const NodeId> members_;
  Walk walk_;
  std::vector<Seat> seats_;  // a heap
};

}  // namespace allot::cluster
