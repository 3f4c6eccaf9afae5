#include "cluster/scheduler/node_picker.h"

namespace allot::cluster {

NodePicker::NodePicker(const Layout& layout, GroupId group, PreferSent prefer_sent)
    : layout_(layout),
      replica_(layout.template_in(group)),
      nodes_(layout.grouping().nodes_in(group)),
      order_(nodes_.size(), mix_hash(layout.placement.hash, layout.grouping().hashes[group])) {
  const auto bound = layout.bound().find(group);
  if (bound == layout.bound().end()) return;
  for (const NodeId node : bound->second.nodes) {
    const Binding& binding = layout.placement.bindings.at(node);
    add_candidate(node, binding.planned, prefer_sent == PreferSent::kYes ? binding.sent : 0,
                  layout.room_on(node, replica_));
  }
}

bool NodePicker::comes_later(const Candidate& left, const Candidate& right) {
  return std::tuple{left.count >= left.sent, left.count, left.tie_break} >
         std::tuple{right.count >= right.sent, right.count, right.tie_break};
}

void NodePicker::add_candidate(NodeId node, Count count, Count sent, Count room) {
  if (room == 0) return;
  const std::uint64_t tie_break = mix_hash(layout_.placement.hash, layout_.model.node(node).hash);
  candidates_.push_back({node, count, sent, room, tie_break});
  std::ranges::push_heap(candidates_, comes_later);
}

std::optional<NodeId> NodePicker::take() {
  // Nodes without a binding are examined lazily: only when no known candidate is as good as an
  // empty node.
  while (candidates_.empty() || candidates_[0].count >= std::max<Count>(candidates_[0].sent, 1)) {
    const auto next = order_.next();
    if (!next) break;
    const NodeId node = nodes_[*next];
    if (!layout_.placement.bindings.contains(node)) {
      add_candidate(node, 0, 0, layout_.room_on_unbound(node, replica_));
    }
  }
  if (candidates_.empty()) return std::nullopt;
  std::ranges::pop_heap(candidates_, comes_later);
  Candidate& candidate = candidates_.back();
  const NodeId node = candidate.node;
  ++candidate.count;
  if (--candidate.room == 0) {
    candidates_.pop_back();
  } else {
    std::ranges::push_heap(candidates_, comes_later);
  }
  return node;
}

}  // namespace allot::cluster
