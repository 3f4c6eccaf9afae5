#include "cluster/scheduler/displacement.h"

#include "cluster/scheduler/layout.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

// As long as a node's pressure conditions last by default.
constexpr Duration kShunAfterEviction = 5min;
// A refusal is usually a race with local work, which the node's next report shows.
constexpr Duration kShunAfterRefusal = 30s;

void move_away(Model& model, Placement& placement, NodeId node, Count keep) {
  if (placement.planned_on(node) <= keep) return;
  model.change(placement, node, [&](Holding& holding) {
    holding.planned = keep;
    holding.leaving = true;
  });
}

std::vector<NodeId> nodes_of(const Placement& placement) {
  std::vector<NodeId> nodes;
  nodes.reserve(placement.holdings.size());
  for (const auto& [node, holding] : placement.holdings) nodes.push_back(node);
  return nodes;
}

void review(Model& model, Placement& placement, NodeId id, WallTime now) {
  const Node& node = model.node(id);
  const Holding before = placement.holdings.at(id);
  const TemplateHandle& wanted =
      placement.rules.template_for(model.group_name(placement.rules, id));
  if (node.lost) {
    model.change(placement, id, [](Holding& holding) { holding = {}; });
    return;
  }
  if (before.planned_template != wanted) {
    const Count most =
        node.online && !node.can_run(*wanted) ? 0 : most_on(model, id, before, *wanted);
    model.change(placement, id, [&](Holding& holding) {
      holding.planned_template = wanted;
      holding.planned = std::min(holding.planned, most);
    });
  }
  if (before.sent_template == wanted && node.online && before.is_acknowledged() &&
      before.seen.accepted < std::min(before.sent, before.planned)) {
    model.change(placement, id, [&](Holding& holding) {
      holding.shunned_until = now + (before.seen.evicted ? kShunAfterEviction : kShunAfterRefusal);
    });
    move_away(model, placement, id, before.seen.accepted);
  } else if (before.shunned_until != WallTime{} && is_shun_over(before.shunned_until, now)) {
    model.change(placement, id, [](Holding& holding) { holding.shunned_until = {}; });
  }
  if (node.draining) move_away(model, placement, id, 0);
}

}  // namespace

bool is_shun_over(WallTime until, WallTime now) {
  return until <= now || until > now + kShunAfterEviction;
}

std::vector<Placement*> displace_overbooked(Model& model, NodeId node) {
  std::vector<Placement*> losers;
  if (!model.is_overbooked(node)) return losers;
  std::vector<Placement*> residents = model.node(node).residents;
  std::ranges::sort(residents, {}, [](const Placement* one) {
    return std::pair<std::int32_t, const std::string&>{one->rules.spec.priority(), one->name()};
  });
  // Copies that are leaving anyway do not count.
  std::map<std::string, std::int64_t> excess;
  for (const Placement* resident : residents) {
    const Holding& holding = resident->holdings.at(node);
    for (const auto& [resource, amount] : holding.planned_template->requests) {
      excess.try_emplace(resource, -model.node(node).offer(resource)).first->second +=
          amount.count() * holding.planned;
    }
  }
  for (Placement* resident : residents) {
    const Holding& holding = resident->holdings.at(node);
    const Resources& requests = holding.planned_template->requests;
    Count going = 0;
    for (const auto& [resource, amount] : requests) {
      if (excess[resource] > 0)
        going = std::max(going, (excess[resource] - 1) / amount.count() + 1);
    }
    going = std::min(going, holding.planned);
    if (going == 0) continue;
    for (const auto& [resource, amount] : requests) excess[resource] -= amount.count() * going;
    move_away(model, *resident, node, holding.planned - going);
    losers.push_back(resident);
  }
  return losers;
}

void displace_unwelcome(Model& model, Placement& placement, WallTime now) {
  for (const NodeId node : nodes_of(placement)) review(model, placement, node, now);
}

void displace_for_new_rules(Model& model, Placement& placement) {
  const Layout layout{model, placement};
  const Count most = std::min(placement.rules.max_per_node, placement.rules.max_per_group);
  for (const NodeId node : nodes_of(placement)) {
    const Holding& holding = placement.holdings.at(node);
    const std::uint8_t needed = holding.planned_template->traits;
    const bool could_return =
        ((model.traits(node) | kHasSlot) & needed) == needed && holding.shunned_until == WallTime{};
    const bool stays = !could_return && layout.group_of(node) != Grouping::kNone;
    move_away(model, placement, node, stays ? most : 0);
  }
}

}  // namespace allot::cluster
