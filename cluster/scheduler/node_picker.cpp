#include "cluster/scheduler/node_picker.h"

namespace allot::cluster {

NodePicker::NodePicker(const Layout& layout, GroupId group, Return going_back)
    : layout_(layout),
      replica_(layout.template_in(group)),
      members_(layout.grouping().members(group)),
      walk_(members_.size(), draw(layout.placement.hash, layout.grouping().hashes[group])) {
  const auto held = layout.held().find(group);
  if (held == layout.held().end()) return;
  for (const NodeId node : held->second.nodes) {
    const Holding& holding = layout.placement.holdings.at(node);
    offer(node, holding.planned, going_back == Return::kPreferred ? holding.sent : 0,
          layout.room_on(node, replica_));
  }
}

bool NodePicker::comes_later(const Seat& left, const Seat& right) {
  return std::tuple{left.count >= left.former, left.count, left.lot} >
         std::tuple{right.count >= right.former, right.count, right.lot};
}

void NodePicker::offer(NodeId node, Count count, Count former, Count room) {
  if (room == 0) return;
  const std::uint64_t lot = draw(layout_.placement.hash, layout_.model.node(node).hash);
  seats_.push_back({node, count, former, room, lot});
  std::ranges::push_heap(seats_, comes_later);
}

std::optional<NodeId> NodePicker::take() {
  // The nodes that have none are looked at only as they are needed.
  while (seats_.empty() || seats_[0].count >= std::max<Count>(seats_[0].former, 1)) {
    const auto next = walk_.next();
    if (!next) break;
    const NodeId node = members_[*next];
    if (!layout_.placement.holdings.contains(node)) {
      offer(node, 0, 0, layout_.room_on_other(node, replica_));
    }
  }
  if (seats_.empty()) return std::nullopt;
  std::ranges::pop_heap(seats_, comes_later);
  Seat& seat = seats_.back();
  const NodeId node = seat.node;
  ++seat.count;
  if (--seat.room == 0) {
    seats_.pop_back();
  } else {
    std::ranges::push_heap(seats_, comes_later);
  }
  return node;
}

}  // namespace allot::cluster
