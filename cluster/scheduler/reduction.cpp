#include "cluster/scheduler/reduction.h"

#include "cluster/scheduler/dispatch.h"
#include "cluster/scheduler/lottery.h"

namespace allot::cluster {
namespace {

struct Seat {
  NodeId node;
  Count count;
  Count ready;
  std::uint64_t lot;

  friend bool operator<(const Seat& left, const Seat& right) {
    return std::tuple{left.count > left.ready, left.count, left.lot} <
           std::tuple{right.count > right.ready, right.count, right.lot};
  }
};

struct Party {
  bool is_stray;
  Count held;
  Count weight;
  std::vector<Seat> seats{};  // a heap, with the next to go on top

  NodeId give_up_one() {
    std::pop_heap(seats.begin(), seats.end());
    const NodeId node = seats.back().node;
    if (--seats.back().count == 0) {
      seats.pop_back();
    } else {
      std::push_heap(seats.begin(), seats.end());
    }
    --held;
    return node;
  }
};

std::vector<Party> parties_of(const Layout& layout) {
  std::vector<Party> parties;
  for (const auto& [group, held] : layout.held()) {
    const bool is_stray = group == Grouping::kNone;
    const bool keeps_ratio = is_stray || layout.rules.division == Division::kProportional;
    Party party{
        is_stray, held.planned,
        keeps_ratio ? held.planned : layout.rules.weight_of(layout.grouping().names[group])};
    for (const NodeId id : held.nodes) {
      const Holding& holding = layout.placement.holdings.at(id);
      const Node& node = layout.model.node(id);
      if (holding.planned == 0) continue;
      party.seats.push_back(
          {id, holding.planned, assured(node, holding), draw(layout.placement.hash, node.hash)});
    }
    std::make_heap(party.seats.begin(), party.seats.end());
    if (party.held > 0) parties.push_back(std::move(party));
  }
  return parties;
}

bool stays_longer(const Rules& rules, const Party& left, const Party& right) {
  const auto urgency = [&](const Party& one) {
    return std::tuple{one.is_stray, one.held<rules.min_per_group, one.held> rules.min_per_group};
  };
  if (urgency(left) != urgency(right)) return urgency(left) < urgency(right);
  const auto order = rules.packs() ? right.held <=> left.held
                                   : compare_shares(2 * left.held - 1, left.weight,
                                                    2 * right.held - 1, right.weight);
  return std::is_neq(order) ? std::is_lt(order) : left.seats[0] < right.seats[0];
}

}  // namespace

std::vector<NodeId> choose_removals(const Layout& layout, Count keep) {
  std::vector<Party> parties = parties_of(layout);
  std::vector<NodeId> chosen;
  // Each group's count stands alone there, so one group's surplus is not another's replica.
  if (layout.rules.division == Division::kReplicate) {
    for (Party& party : parties) {
      const Count most = party.is_stray ? 0 : layout.rules.replicas;
      while (party.held > most) chosen.push_back(party.give_up_one());
    }
    std::erase_if(parties, [](const Party& party) { return party.held == 0; });
  }
  const auto order = [&](const Party& a, const Party& b) {
    return stays_longer(layout.rules, a, b);
  };
  std::ranges::make_heap(parties, order);
  while (layout.placement.placed - std::ssize(chosen) > keep) {
    std::ranges::pop_heap(parties, order);
    chosen.push_back(parties.back().give_up_one());
    if (parties.back().held == 0) {
      parties.pop_back();
    } else {
      std::ranges::push_heap(parties, order);
    }
  }
  return chosen;
}

}  // namespace allot::cluster
