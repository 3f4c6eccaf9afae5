#include "cluster/scheduler/dispatch.h"
#include "cluster/scheduler/scaling.h"

namespace allot::cluster {
namespace {

// A node that can lose a replica. The greatest loses one first.
struct Candidate {
  NodeId node;
  Count count;
  Count ready;
  std::uint64_t tie_break;

  friend bool operator<(const Candidate& left, const Candidate& right) {
    return std::tuple{left.count > left.ready, left.count, left.tie_break} <
           std::tuple{right.count > right.ready, right.count, right.tie_break};
  }
};

// One group's share of the workload while replicas are removed.
struct Share {
  // These are the nodes that the rules no longer match.
  bool is_unmatched;
  Count bound;
  Count weight;
  // A heap, with the node that loses the next replica on top.
  std::vector<Candidate> nodes{};

  NodeId remove_one() {
    std::pop_heap(nodes.begin(), nodes.end());
    const NodeId node = nodes.back().node;
    if (--nodes.back().count == 0) {
      nodes.pop_back();
    } else {
      std::push_heap(nodes.begin(), nodes.end());
    }
    --bound;
    return node;
  }
};

std::vector<Share> shares_of(const Layout& layout) {
  std::vector<Share> shares;
  for (const auto& [group, bound] : layout.bound()) {
    const bool is_unmatched = group == Grouping::kNone;
    const bool keeps_ratio = is_unmatched || layout.rules.division == Division::kProportional;
    Share share{
        is_unmatched, bound.planned,
        keeps_ratio ? bound.planned : layout.rules.weight_of(layout.grouping().names[group])};
    for (const NodeId id : bound.nodes) {
      const Binding& binding = layout.placement.bindings.at(id);
      const Node& node = layout.model.node(id);
      if (binding.planned == 0) continue;
      share.nodes.push_back({id, binding.planned, available(node, binding),
                             mix_hash(layout.placement.hash, node.hash)});
    }
    std::make_heap(share.nodes.begin(), share.nodes.end());
    if (share.bound > 0) shares.push_back(std::move(share));
  }
  return shares;
}

bool stays_longer(const Rules& rules, const Share& left, const Share& right) {
  const auto removal_rank = [&](const Share& one) {
    return std::tuple{one.is_unmatched,
                      one.bound<rules.min_per_group, one.bound> rules.min_per_group};
  };
  if (removal_rank(left) != removal_rank(right)) return removal_rank(left) < removal_rank(right);
  const auto order = rules.packs() ? right.bound <=> left.bound
                                   : compare_shares(2 * left.bound - 1, left.weight,
                                                    2 * right.bound - 1, right.weight);
  return std::is_neq(order) ? std::is_lt(order) : left.nodes[0] < right.nodes[0];
}

}  // namespace

std::vector<NodeId> choose_removals(const Layout& layout, Count keep) {
  std::vector<Share> shares = shares_of(layout);
  std::vector<NodeId> chosen;
  // With `replicate` each group has its own count, so a surplus in one group is removed even if
  // another has too few.
  if (layout.rules.division == Division::kReplicate) {
    for (Share& share : shares) {
      const Count most = share.is_unmatched ? 0 : layout.rules.replicas;
      while (share.bound > most) chosen.push_back(share.remove_one());
    }
    std::erase_if(shares, [](const Share& share) { return share.bound == 0; });
  }
  const auto order = [&](const Share& a, const Share& b) {
    return stays_longer(layout.rules, a, b);
  };
  std::ranges::make_heap(shares, order);
  while (layout.placement.placed - std::ssize(chosen) > keep) {
    std::ranges::pop_heap(shares, order);
    chosen.push_back(shares.back().remove_one());
    if (shares.back().bound == 0) {
      shares.pop_back();
    } else {
      std::ranges::push_heap(shares, order);
    }
  }
  return chosen;
}

}  // namespace allot::cluster
