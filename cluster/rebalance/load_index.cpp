#include "cluster/rebalance/plugin.h"

namespace allot::cluster {
namespace {

// Rounding must not make a move and its reverse both look like gains.
constexpr double kLeastGain = 1e-9;

double real(Amount amount) { return static_cast<double>(amount.count()); }

Effect effect_of(std::strong_ordering after_against_before) {
  return std::is_lt(after_against_before)   ? Effect::kBetter
         : std::is_eq(after_against_before) ? Effect::kSame
                                            : Effect::kWorse;
}

// What the groups could give up without falling below their minimum.
Count above_minimum(const Layout& layout) {
  Count spare = 0;
  for (const auto& [group, bound] : layout.bound()) {
    spare += std::max<Count>(bound.planned - layout.rules.min_per_group, 0);
  }
  return spare;
}

Effect effect_on_groups(const Layout& layout, GroupId from, GroupId to) {
  const Rules& rules = layout.rules;
  const Count source = layout.planned_in(from);
  const Count target = layout.planned_in(to);
  if (rules.division == Division::kReplicate || source <= rules.min_per_group)
    return Effect::kWorse;
  if (rules.packs())
    return target < rules.min_per_group ? Effect::kWorse : effect_of(source <=> target + 1);
  if (target < rules.min_per_group) {
    return target > 0 || above_minimum(layout) >= rules.min_per_group ? Effect::kBetter
                                                                      : Effect::kWorse;
  }
  // A proportional workload's weights depend on the load, so LoadIndex::evens_load decides.
  if (rules.division == Division::kProportional) return Effect::kSame;
  const auto weight = [&](GroupId group) {
    return rules.weight_of(layout.grouping().names[group]);
  };
  return effect_of(compare_shares(2 * target + 1, weight(to), 2 * source - 1, weight(from)));
}

}  // namespace

Effect effect_of_move(const Layout& layout, NodeId from, NodeId to) {
  const Rules& rules = layout.rules;
  const GroupId source = layout.group_of(from);
  const GroupId target = layout.group_of(to);
  if (target == Grouping::kNone || from == to) return Effect::kWorse;
  if (source != target) {
    const bool closes = source != Grouping::kNone && layout.planned_in(source) == 1;
    const bool opens = layout.planned_in(target) == 0;
    if (layout.planned_in(target) >= rules.max_per_group ||
        (opens && !closes && layout.groups_in_use() >= rules.max_groups)) {
      return Effect::kWorse;
    }
    if (source == Grouping::kNone) return Effect::kBetter;
    if (const Effect effect = effect_on_groups(layout, source, target); effect != Effect::kSame) {
      return effect;
    }
  }
  if (rules.division == Division::kProportional) return Effect::kSame;
  return effect_of(layout.placement.planned_on(to) + 1 <=> layout.placement.planned_on(from));
}

LoadIndex::LoadIndex(const Model& all) : model(all), requested_(all.node_slots()) {
  for (const auto& [name, node] : model.node_ids()) requested_[node] = model.node(node).local;
  for (const auto& [name, placement] : model.workloads) {
    if (placement.is_converged) workloads_.push_back(&placement);
    for (const auto& [node, binding] : placement.bindings) {
      for (const auto& [resource, amount] : binding.planned_template->requests) {
        requested_[node][resource] += amount.scaled(binding.planned, 1);
      }
    }
  }
  std::ranges::stable_sort(workloads_, {},
                           [](const Placement* one) { return one->spec.priority(); });
}

bool LoadIndex::evens_load(const Layout& layout, NodeId from, NodeId to) const {
  // `side` is 1 for the replica that comes, and -1 for the one that goes.
  const auto weight_on = [&](NodeId node, const Template& replica, double side) {
    double sum = 0;
    for (const auto& [resource, amount] : replica.requests) {
      const Amount offered =
          amount_of(model.node(node).allocatable, resource, Amount{kMostReplicas});
      // Dividing by the fleet's total makes cores and bytes comparable.
      const Amount total = std::max(model.fleet_allocatable(resource), Amount{1});
      const double scale = total.is_unlimited() ? real(Amount{kMostReplicas}) : real(total);
      sum += real(amount) *
             (2 * real(amount_of(requested_[node], resource)) + side * real(amount)) /
             std::max(real(offered), 1.0) / scale;
    }
    return sum;
  };
  const double lost = weight_on(from, *layout.placement.bindings.at(from).planned_template, -1);
  const double gained = weight_on(to, layout.template_in(layout.group_of(to)), 1);
  return gained < lost * (1 - kLeastGain);
}

void LoadIndex::note_move(const Template& left, NodeId from, const Template& added, NodeId to) {
  for (const auto& [resource, amount] : left.requests) {
    requested_[from][resource] = requested_[from][resource] - amount;
  }
  add_to(requested_[to], added.requests);
}

}  // namespace allot::cluster
