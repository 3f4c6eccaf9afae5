#include "cluster/scheduler/planner.h"

#include "cluster/scheduler/dispatch.h"
#include "cluster/scheduler/displacement.h"
#include "cluster/scheduler/growth.h"
#include "cluster/scheduler/reduction.h"
#include "cluster/scheduler/shortage.h"
#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

// With `replicate`, the count is asked for in each group that holds some or has a node to offer.
Count asked_of(const Model& model, const Placement& placement) {
  const Rules& rules = placement.rules;
  if (rules.division != Division::kReplicate) return rules.replicas;
  const Layout layout{model, placement};
  Count groups = 0;
  for (GroupId group = 0; group < layout.grouping().names.size(); ++group) {
    const bool offers = std::ranges::any_of(layout.grouping().members(group), [&](NodeId id) {
      const Node& node = model.node(id);
      return !node.cordoned && !node.lost && (!node.online || node.can_run(*rules.base));
    });
    if (offers || layout.planned_in(group) > 0) ++groups;
  }
  return std::min(rules.replicas * std::clamp<Count>(groups, 1, rules.max_groups), kMostReplicas);
}

// All of a node that the above depends on.
auto standing_of(const NodeFacts& node) {
  return std::tie(node.labels, node.online, node.lost, node.cordoned, node.runs_commands,
                  node.users);
}

// Calls `visit(node, times)` for each node in the list.
template <typename Visit>
void for_each_run(std::vector<NodeId> nodes, const Visit& visit) {
  std::ranges::sort(nodes);
  for (auto first = nodes.begin(); first != nodes.end();) {
    const auto last = std::find_if(first, nodes.end(), [&](NodeId one) { return one != *first; });
    visit(*first, last - first);
    first = last;
  }
}

std::vector<Placement*> by_priority(const std::set<Placement*>& placements) {
  std::vector<Placement*> queue{placements.begin(), placements.end()};
  std::ranges::sort(queue, [](const Placement* left, const Placement* right) {
    const auto order = left->spec.priority() <=> right->spec.priority();
    return std::is_neq(order) ? std::is_gt(order) : left->name() < right->name();
  });
  return queue;
}

bool is_edit_waiting(const Placement& placement) {
  return placement.spec.generation() != placement.rules.spec.generation();
}

}  // namespace

NodeId Planner::set_node(const std::string& name, NodeFacts facts) {
  const auto known = model_.node_ids().find(name);
  if (known != model_.node_ids().end() && facts == model_.node(known->second)) return known->second;
  have_groups_changed_ |= known == model_.node_ids().end() ||
                          standing_of(facts) != standing_of(model_.node(known->second));
  const NodeId id = model_.set_node(name, std::move(facts));
  changed_nodes_.insert(id);
  return id;
}

void Planner::remove_node(NodeId node) {
  for (Placement* resident : std::vector{model_.node(node).residents}) {
    model_.change(*resident, node, [](Holding& holding) { holding = {}; });
    stirred_.insert(resident);
  }
  changed_nodes_.erase(node);
  have_groups_changed_ = true;
  model_.remove_node(node);
}

Rules Planner::compile(const api::WorkloadSpec& spec) {
  return Rules::compile(spec, [this](const auto& replica) { return model_.intern(replica); });
}

Placement& Planner::admit(const api::WorkloadSpec& spec) {
  Placement& placement = model_.workloads[spec.name()];
  placement.spec = spec;
  placement.hash = hash_name(spec.name());
  stirred_.insert(&placement);
  return placement;
}

void Planner::set_workload(const api::WorkloadSpec& spec) {
  Placement& placement = admit(spec);
  if (!placement.rules.base) placement.rules = compile(spec);
  changes_.workloads.insert(spec.name());
}

void Planner::remove_workload(const std::string& name) {
  Placement& placement = model_.workloads.at(name);
  while (!placement.holdings.empty()) {
    model_.change(placement, placement.holdings.begin()->first, [](Holding& one) { one = {}; });
  }
  recharge(placement, {});
  stirred_.erase(&placement);
  wanting_.erase(&placement);
  wake_at_.erase(&placement);
  changes_.workloads.insert(name);
  changes_.statuses.insert(name);
  model_.workloads.erase(name);
}

void Planner::set_tenant(const api::TenantSpec& spec) {
  tenants_[spec.name()].configure(spec);
  has_quota_grown_ = true;
}

Tenant* Planner::tenant_of(const Placement& placement) {
  const auto found = tenants_.find(placement.spec.tenant());
  return found == tenants_.end() ? nullptr : &found->second;
}

void Planner::hear(NodeId node,
                   const google::protobuf::RepeatedPtrField<api::ReplicaReport>& reports) {
  std::unordered_map<std::string_view, const api::ReplicaReport*> by_workload;
  for (const api::ReplicaReport& report : reports) by_workload[report.workload()] = &report;
  for (Placement* resident : model_.node(node).residents) {
    const auto found = by_workload.find(resident->name());
    const api::ReplicaReport& report =
        found == by_workload.end() ? api::ReplicaReport::default_instance() : *found->second;
    const Seen seen{report.replica_hash(), report.count(), report.generation(), report.accepted(),
                    report.ready(),        report.stale(), report.failing(),    report.evicted()};
    Holding& holding = resident->holdings.at(node);
    const bool is_new_note =
        report.message().empty()
            ? holding.shunned_until == WallTime{} && resident->notes.erase(node) > 0
            : std::exchange(resident->notes[node], report.message()) != report.message();
    if (is_new_note) changes_.statuses.insert(resident->name());
    if (std::exchange(holding.seen, seen) == seen) continue;
    changes_.statuses.insert(resident->name());
    if (!resident->is_at_rest || seen.accepted < seen.count) stirred_.insert(resident);
  }
}

void Planner::plan(WallTime now) {
  for (const NodeId id : std::exchange(changed_nodes_, {})) {
    for (Placement* loser : displace_overbooked(model_, id)) stirred_.insert(loser);
    const Node& node = model_.node(id);
    for (Placement* resident : node.residents) {
      const Holding& holding = resident->holdings.at(id);
      const Rules& rules = resident->rules;
      changes_.statuses.insert(resident->name());
      if (node.lost || node.draining || !resident->is_at_rest ||
          holding.seen.accepted < holding.seen.count ||
          holding.planned_template != rules.template_for(model_.group_name(rules, id))) {
        stirred_.insert(resident);
      }
    }
  }
  if (std::exchange(have_groups_changed_, false)) {
    for (auto& [name, placement] : model_.workloads) {
      if (placement.rules.division == Division::kReplicate) stirred_.insert(&placement);
    }
  }
  for (const auto& [placement, time] : wake_at_) {
    if (is_shun_over(time, now)) stirred_.insert(placement);
  }
  // Room is freed before any is taken. Should taking free more, those who wait try again.
  while (!stirred_.empty() || stir_the_wanting()) {
    std::set<Placement*> shrunk;
    do {
      for (Placement* placement : by_priority(std::exchange(stirred_, {}))) {
        if (shrunk.insert(placement).second || is_edit_waiting(*placement)) shrink(*placement, now);
      }
    } while (stir_the_wanting());
    for (Placement* placement : by_priority(shrunk)) grow(*placement, now);
  }
}

bool Planner::stir_the_wanting() {
  const bool has_room_grown = model_.take_opening();
  if (std::exchange(has_quota_grown_, false) || has_room_grown) stirred_ = wanting_;
  return !stirred_.empty();
}

void Planner::adopt_edit(Placement& placement, WallTime now) {
  Rules next = compile(placement.spec);
  const Tenant* tenant = tenant_of(placement);
  if (auto reason =
          tenant != nullptr ? tenant->against_edit(model_, placement, next) : std::nullopt) {
    placement.reason = std::move(*reason);
    Rules& kept = placement.rules;
    kept.replicas = std::min(replicas_of(kept.spec), next.replicas);
    if (kept.division == Division::kReplicate) kept.max_per_group = kept.replicas;
    wanting_.insert(&placement);
    return;
  }
  const Rules& last = placement.rules;
  const bool divides_anew = !next.divides_like(last);
  if (last.runs() && (divides_anew || next.base != last.base || next.overrides != last.overrides)) {
    placement.roll_base = std::max(placement.roll_base, placement.placed);
  }
  placement.rules = std::move(next);
  changes_.workloads.insert(placement.name());
  if (!divides_anew) return;
  displace_unwelcome(model_, placement, now);
  displace_for_new_rules(model_, placement);
}

void Planner::remove(Placement& placement, Count keep, bool is_move) {
  for_each_run(choose_removals(Layout{model_, placement}, keep), [&](NodeId node, Count count) {
    model_.change(placement, node, [&](Holding& holding) {
      holding.planned -= count;
      holding.leaving |= is_move;
    });
  });
}

void Planner::shrink(Placement& placement, WallTime now) {
  placement.reason.clear();
  const Count count_before = placement.rules.replicas;
  if (is_edit_waiting(placement)) adopt_edit(placement, now);
  displace_unwelcome(model_, placement, now);
  if (placement.rules.division == Division::kReplicate) {
    // Unless the count has fallen, a surplus comes of a node's new label.
    remove(placement, kMostReplicas, placement.rules.replicas >= count_before);
  }
  placement.asked = asked_of(model_, placement);
  if (placement.placed > placement.asked) remove(placement, placement.asked);
  // Overrides can make the replicas that are left dearer than the average.
  if (const Tenant* tenant = tenant_of(placement)) {
    const Resources allowance = tenant->allowance(model_, placement.charge);
    Resources charge;
    while (!is_within(charge = planned_charge(placement), allowance)) {
      remove(placement, placement.placed - 1);
    }
    // An edit is paid for before anyone grows, and what was displaced keeps its quota until then.
    for (const auto& [resource, amount] : placement.charge) {
      charge[resource] = std::max(charge[resource], amount);
    }
    recharge(placement, std::move(charge));
  }
  if (placement.placed == placement.asked) settle(placement);
}

void Planner::add(Placement& placement, NodeId node, Count count, bool awaited, WallTime now) {
  const Rules& rules = placement.rules;
  model_.change(placement, node, [&](Holding& holding) {
    holding.planned_template =
        rules.overrides.empty() ? rules.base : rules.template_for(model_.group_name(rules, node));
    holding.planned += count;
    if (holding.planned <= holding.sent) return;
    holding.awaited |= awaited;
    holding.since = now;
  });
}

void Planner::grow(Placement& placement, WallTime now) {
  if (placement.placed == placement.asked) return;
  const Tenant* tenant = tenant_of(placement);
  const auto objection = tenant != nullptr ? tenant->objection(placement.rules) : std::nullopt;
  Resources left;
  if (tenant != nullptr) {
    left = tenant->allowance(model_, placement.charge);
    const Resources planned = planned_charge(placement);
    for (auto& [resource, amount] : left) amount = amount - amount_of(planned, resource);
  }
  Budget budget{left};
  const Count most = objection ? std::min(placement.granted, placement.asked) : placement.asked;
  const bool moves = std::ranges::any_of(placement.holdings,
                                         [](const auto& entry) { return entry.second.leaving; });
  for_each_run(choose_additions(Layout{model_, placement}, most - placement.placed, budget,
                                Return::kPreferred),
               [&](NodeId node, Count count) { add(placement, node, count, moves, now); });
  settle(placement);
  if (placement.placed == placement.asked || is_edit_waiting(placement)) return;

  std::string scarce = budget.short_of(*placement.rules.base);
  for (const auto& [group, replica] : placement.rules.overrides) {
    if (scarce.empty()) scarce = budget.short_of(*replica);
  }
  if (objection) {
    placement.reason = *objection;
  } else if (!scarce.empty()) {
    placement.reason = tenant->explain_lack(model_, scarce);
  } else {
    placement.reason = explain_shortage(Layout{model_, placement});
  }
}

void Planner::settle(Placement& placement) {
  const std::pair before{placement.roll_base, placement.ready_floor};
  dispatch(model_, placement);
  if (before != std::pair{placement.roll_base, placement.ready_floor}) {
    changes_.workloads.insert(placement.name());
  }
  placement.granted = placement.placed;
  if (tenant_of(placement) != nullptr) {
    recharge(placement, charge_of(placement));
    const bool follows_plan = placement.is_at_rest || placement.charge == planned_charge(placement);
    const Resources stored = follows_plan ? Resources{} : placement.charge;
    if (std::exchange(placement.stored_charge, stored) != stored)
      changes_.workloads.insert(placement.name());
  }
  changes_.statuses.insert(placement.name());

  if (placement.placed < placement.asked || is_edit_waiting(placement)) {
    wanting_.insert(&placement);
  } else {
    wanting_.erase(&placement);
  }
  wake_at_.erase(&placement);
  for (const auto& [node, holding] : placement.holdings) {
    if (holding.shunned_until == WallTime{}) continue;
    WallTime& time = wake_at_.try_emplace(&placement, holding.shunned_until).first->second;
    time = std::min(time, holding.shunned_until);
  }
}

void Planner::recharge(Placement& placement, Resources charge) {
  Tenant* tenant = tenant_of(placement);
  if (tenant == nullptr) return;
  for (const auto& [resource, amount] : placement.charge) {
    has_quota_grown_ |= amount_of(charge, resource) < amount;
  }
  tenant->recharge(placement.charge, charge);
  placement.charge = std::move(charge);
}

std::optional<std::function<void()>> Planner::move(const std::string& workload, NodeId from,
                                                   NodeId to, Count ready_floor, WallTime now) {
  Placement& placement = model_.workloads.at(workload);
  const auto there = placement.holdings.find(to);
  const auto undo = [this, &placement, from, to, source = placement.holdings.at(from),
                     target = there == placement.holdings.end() ? Holding{} : there->second,
                     floor = placement.ready_floor, charge = placement.charge] {
    model_.change(placement, to, [&](Holding& holding) { holding = target; });
    model_.change(placement, from, [&](Holding& holding) { holding = source; });
    placement.ready_floor = floor;
    recharge(placement, charge);
  };
  add(placement, to, 1, true, now);
  model_.change(placement, from, [](Holding& holding) {
    --holding.planned;
    holding.leaving = true;
  });
  if (const Tenant* tenant = tenant_of(placement)) {
    Resources charge = planned_charge(placement);
    if (!is_within(charge, tenant->allowance(model_, placement.charge))) {
      undo();
      return std::nullopt;
    }
    recharge(placement, std::move(charge));
  }
  placement.ready_floor = std::max(placement.ready_floor, ready_floor);
  stirred_.insert(&placement);
  changes_.workloads.insert(workload);
  return undo;
}

Planner::Changes Planner::take_changes() {
  changes_.nodes = model_.take_changed_nodes();
  if (!changes_.nodes.empty() || !changes_.workloads.empty()) model_.drop_unused_templates();
  return std::exchange(changes_, {});
}

}  // namespace allot::cluster
