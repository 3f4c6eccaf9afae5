#include "cluster/scheduler/displacement.h"

#include "cluster/scheduler/layout.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

// As long as a node's pressure conditions last by default.
constexpr Duration kEvictionBackoff = 5min;
// A refusal is usually a race with local work, which the node's next report shows.
constexpr Duration kRefusalBackoff = 30s;

void move_away(Model& model, Placement& placement, NodeId node, Count keep) {
  if (placement.planned_on(node) <= keep) return;
  model.change(placement, node, [&](Binding& binding) {
    binding.planned = keep;
    binding.leaving = true;
  });
}

std::vector<NodeId> nodes_of(const Placement& placement) {
  std::vector<NodeId> nodes;
  nodes.reserve(placement.bindings.size());
  for (const auto& [node, binding] : placement.bindings) nodes.push_back(node);
  return nodes;
}

void displace_from(Model& model, Placement& placement, NodeId id, WallTime now) {
  const Node& node = model.node(id);
  const Binding before = placement.bindings.at(id);
  const TemplateHandle& wanted =
      placement.rules.template_for(model.group_name(placement.rules, id));
  if (node.lost) {
    model.change(placement, id, [](Binding& binding) { binding = {}; });
    return;
  }
  if (before.planned_template != wanted) {
    const Count most =
        node.online && !node.can_run(*wanted) ? 0 : most_on(model, id, before, *wanted);
    model.change(placement, id, [&](Binding& binding) {
      binding.planned_template = wanted;
      binding.planned = std::min(binding.planned, most);
    });
  }
  if (before.sent_template == wanted && node.online && before.is_acknowledged() &&
      before.observed.accepted < std::min(before.sent, before.planned)) {
    model.change(placement, id, [&](Binding& binding) {
      binding.backoff_until = now + (before.observed.evicted ? kEvictionBackoff : kRefusalBackoff);
    });
    move_away(model, placement, id, before.observed.accepted);
  } else if (before.backoff_until != WallTime{} && is_backoff_over(before.backoff_until, now)) {
    model.change(placement, id, [](Binding& binding) { binding.backoff_until = {}; });
  }
  if (node.draining) move_away(model, placement, id, 0);
}

}  // namespace

bool is_backoff_over(WallTime until, WallTime now) {
  return until <= now || until > now + kEvictionBackoff;
}

std::vector<Placement*> displace_overbooked(Model& model, NodeId node) {
  std::vector<Placement*> displaced;
  if (!model.is_overbooked(node)) return displaced;
  std::vector<Placement*> placements = model.node(node).placements;
  std::ranges::sort(placements, {}, [](const Placement* one) {
    return std::pair<std::int32_t, const std::string&>{one->rules.spec.priority(), one->name()};
  });
  // Only planned replicas count towards the excess. The others are already on their way out.
  std::map<std::string, std::int64_t> excess;
  for (const Placement* placement : placements) {
    const Binding& binding = placement->bindings.at(node);
    for (const auto& [resource, amount] : binding.planned_template->requests) {
      excess.try_emplace(resource, -model.node(node).offer(resource)).first->second +=
          amount.count() * binding.planned;
    }
  }
  for (Placement* placement : placements) {
    const Binding& binding = placement->bindings.at(node);
    const Resources& requests = binding.planned_template->requests;
    Count removed = 0;
    for (const auto& [resource, amount] : requests) {
      if (excess[resource] > 0)
        removed = std::max(removed, (excess[resource] - 1) / amount.count() + 1);
    }
    removed = std::min(removed, binding.planned);
    if (removed == 0) continue;
    for (const auto& [resource, amount] : requests) excess[resource] -= amount.count() * removed;
    move_away(model, *placement, node, binding.planned - removed);
    displaced.push_back(placement);
  }
  return displaced;
}

void displace_infeasible(Model& model, Placement& placement, WallTime now) {
  for (const NodeId node : nodes_of(placement)) displace_from(model, placement, node, now);
}

void displace_for_new_rules(Model& model, Placement& placement) {
  const Layout layout{model, placement};
  const Count most = std::min(placement.rules.max_per_node, placement.rules.max_per_group);
  for (const NodeId node : nodes_of(placement)) {
    const Binding& binding = placement.bindings.at(node);
    const std::uint8_t needed = binding.planned_template->traits;
    const bool could_return =
        ((model.traits(node) | kHasSlot) & needed) == needed && binding.backoff_until == WallTime{};
    const bool stays = !could_return && layout.group_of(node) != Grouping::kNone;
    move_away(model, placement, node, stays ? most : 0);
  }
}

}  // namespace allot::cluster
