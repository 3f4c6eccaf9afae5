#include "cluster/scheduler/planner.h"

#include "cluster/scheduler/dispatch.h"
#include "cluster/scheduler/displacement.h"
#include "cluster/scheduler/scaling.h"

namespace allot::cluster {
namespace {

// The number of replicas wanted in all. With `replicate`, the count applies to each group that has
// replicas or a usable node.
Count asked_of(const Model& model, const Placement& placement) {
  const Rules& rules = placement.rules;
  if (rules.division != Division::kReplicate) return rules.replicas;
  const Layout layout{model, placement};
  Count groups = 0;
  for (GroupId group = 0; group < layout.grouping().names.size(); ++group) {
    const bool offers = std::ranges::any_of(layout.grouping().nodes_in(group), [&](NodeId id) {
      const Node& node = model.node(id);
      return !node.cordoned && !node.lost && (!node.online || node.can_run(*rules.base));
    });
    if (offers || layout.planned_in(group) > 0) ++groups;
  }
  return std::min(rules.replicas * std::clamp<Count>(groups, 1, rules.max_groups), kMostReplicas);
}

// The facts about a node that asked_of depends on.
auto group_facts_of(const NodeFacts& node) {
  return std::tie(node.labels, node.online, node.lost, node.cordoned, node.runs_commands,
                  node.users);
}

// Calls `visit(node, times)` once for each distinct node in the list.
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

}  // namespace

NodeId Planner::set_node(const std::string& name, NodeFacts facts) {
  const auto known = model_.node_ids().find(name);
  if (known != model_.node_ids().end() && facts == model_.node(known->second)) return known->second;
  have_groups_changed_ |= known == model_.node_ids().end() ||
                          group_facts_of(facts) != group_facts_of(model_.node(known->second));
  const NodeId id = model_.set_node(name, std::move(facts));
  changed_nodes_.insert(id);
  return id;
}

void Planner::remove_node(NodeId node) {
  for (Placement* placement : std::vector{model_.node(node).placements}) {
    model_.change(*placement, node, [](Binding& binding) { binding = {}; });
    dirty_.insert(placement);
  }
  changed_nodes_.erase(node);
  have_groups_changed_ = true;
  model_.remove_node(node);
}

Rules Planner::compile(const api::WorkloadSpec& spec) {
  return Rules::compile(spec, [this](const auto& replica) { return model_.intern(replica); });
}

Placement& Planner::upsert(const api::WorkloadSpec& spec) {
  Placement& placement = model_.workloads[spec.name()];
  placement.spec = spec;
  placement.hash = hash_name(spec.name());
  dirty_.insert(&placement);
  return placement;
}

void Planner::set_workload(const api::WorkloadSpec& spec) {
  Placement& placement = upsert(spec);
  if (!placement.rules.base) placement.rules = compile(spec);
  changes_.workloads.insert(spec.name());
}

void Planner::remove_workload(const std::string& name) {
  Placement& placement = model_.workloads.at(name);
  while (!placement.bindings.empty()) {
    model_.change(placement, placement.bindings.begin()->first, [](Binding& one) { one = {}; });
  }
  update_usage(placement, {});
  dirty_.erase(&placement);
  pending_.erase(&placement);
  retry_at_.erase(&placement);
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

void Planner::observe(NodeId node,
                      const google::protobuf::RepeatedPtrField<api::ReplicaReport>& reports) {
  std::unordered_map<std::string_view, const api::ReplicaReport*> by_workload;
  for (const api::ReplicaReport& report : reports) by_workload[report.workload()] = &report;
  for (Placement* placement : model_.node(node).placements) {
    const auto found = by_workload.find(placement->name());
    const api::ReplicaReport& report =
        found == by_workload.end() ? api::ReplicaReport::default_instance() : *found->second;
    const ReportedReplicas observed{report.replica_hash(), report.count(),  report.generation(),
                                    report.accepted(),     report.ready(),  report.stale(),
                                    report.failing(),      report.evicted()};
    Binding& binding = placement->bindings.at(node);
    const bool is_new_note =
        report.message().empty()
            ? binding.backoff_until == WallTime{} && placement->notes.erase(node) > 0
            : std::exchange(placement->notes[node], report.message()) != report.message();
    if (is_new_note) changes_.statuses.insert(placement->name());
    if (std::exchange(binding.observed, observed) == observed) continue;
    changes_.statuses.insert(placement->name());
    if (!placement->is_converged || observed.accepted < observed.count) dirty_.insert(placement);
  }
}

void Planner::plan(WallTime now) {
  for (const NodeId id : std::exchange(changed_nodes_, {})) {
    for (Placement* displaced : displace_overbooked(model_, id)) dirty_.insert(displaced);
    const Node& node = model_.node(id);
    for (Placement* placement : node.placements) {
      const Binding& binding = placement->bindings.at(id);
      const Rules& rules = placement->rules;
      changes_.statuses.insert(placement->name());
      if (node.lost || node.draining || !placement->is_converged ||
          binding.observed.accepted < binding.observed.count ||
          binding.planned_template != rules.template_for(model_.group_name(rules, id))) {
        dirty_.insert(placement);
      }
    }
  }
  if (std::exchange(have_groups_changed_, false)) {
    for (auto& [name, placement] : model_.workloads) {
      if (placement.rules.division == Division::kReplicate) dirty_.insert(&placement);
    }
  }
  for (const auto& [placement, time] : retry_at_) {
    if (is_backoff_over(time, now)) dirty_.insert(placement);
  }
  // All dirty workloads free room before any takes some. If placing replicas frees more room or
  // quota, the pending workloads get another turn.
  while (!dirty_.empty() || requeue_pending()) {
    std::set<Placement*> shrunk;
    do {
      for (Placement* placement : by_priority(std::exchange(dirty_, {}))) {
        if (shrunk.insert(placement).second || placement->is_edit_waiting())
          scale_down(*placement, now);
      }
    } while (requeue_pending());
    for (Placement* placement : by_priority(shrunk)) scale_up(*placement, now);
  }
}

bool Planner::requeue_pending() {
  const bool has_room_grown = model_.take_room_freed();
  if (std::exchange(has_quota_grown_, false) || has_room_grown) dirty_ = pending_;
  return !dirty_.empty();
}

void Planner::adopt_edit(Placement& placement, WallTime now) {
  Rules next = compile(placement.spec);
  const Tenant* tenant = tenant_of(placement);
  if (auto reason =
          tenant != nullptr ? tenant->why_edit_waits(model_, placement, next) : std::nullopt) {
    placement.reason = std::move(*reason);
    Rules& kept = placement.rules;
    kept.replicas = std::min(replicas_of(kept.spec), next.replicas);
    if (kept.division == Division::kReplicate) kept.max_per_group = kept.replicas;
    pending_.insert(&placement);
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
  displace_infeasible(model_, placement, now);
  displace_for_new_rules(model_, placement);
}

void Planner::remove(Placement& placement, Count keep, bool is_move) {
  for_each_run(choose_removals(Layout{model_, placement}, keep), [&](NodeId node, Count count) {
    model_.change(placement, node, [&](Binding& binding) {
      binding.planned -= count;
      binding.leaving |= is_move;
    });
  });
}

void Planner::scale_down(Placement& placement, WallTime now) {
  placement.reason.clear();
  const Count count_before = placement.rules.replicas;
  if (placement.is_edit_waiting()) adopt_edit(placement, now);
  displace_infeasible(model_, placement, now);
  if (placement.rules.division == Division::kReplicate) {
    // If the count has not fallen, a group's surplus comes from a relabelled node. Treat it as a
    // move, so that the replicas run until their old group has replacements.
    remove(placement, kMostReplicas, placement.rules.replicas >= count_before);
  }
  placement.asked = asked_of(model_, placement);
  if (placement.placed > placement.asked) remove(placement, placement.asked);
  // With overrides, the replicas that are left may request more than the average, and so exceed the
  // quota.
  if (const Tenant* tenant = tenant_of(placement)) {
    const Resources allowance = tenant->allowance(model_, placement.usage);
    Resources usage;
    while (!is_within(usage = planned_usage(placement), allowance)) {
      remove(placement, placement.placed - 1);
    }
    // Record the edit's usage before any workload grows. Usage does not fall yet, so displaced
    // replicas keep their quota until they are placed again.
    for (const auto& [resource, amount] : placement.usage) {
      usage[resource] = std::max(usage[resource], amount);
    }
    update_usage(placement, std::move(usage));
  }
  if (placement.placed == placement.asked) finish_planning(placement);
}

void Planner::add(Placement& placement, NodeId node, Count count, bool awaited, WallTime now) {
  const Rules& rules = placement.rules;
  model_.change(placement, node, [&](Binding& binding) {
    binding.planned_template =
        rules.overrides.empty() ? rules.base : rules.template_for(model_.group_name(rules, node));
    binding.planned += count;
    if (binding.planned <= binding.sent) return;
    binding.awaited |= awaited;
    binding.since = now;
  });
}

void Planner::scale_up(Placement& placement, WallTime now) {
  if (placement.placed == placement.asked) return;
  const Tenant* tenant = tenant_of(placement);
  const auto violation = tenant != nullptr ? tenant->violation(placement.rules) : std::nullopt;
  Resources left;
  if (tenant != nullptr) {
    left = tenant->allowance(model_, placement.usage);
    const Resources planned = planned_usage(placement);
    for (auto& [resource, amount] : left) amount = amount - amount_of(planned, resource);
  }
  Budget budget{left};
  const Count most = violation ? std::min(placement.granted, placement.asked) : placement.asked;
  const bool moves = std::ranges::any_of(placement.bindings,
                                         [](const auto& entry) { return entry.second.leaving; });
  for_each_run(choose_additions(Layout{model_, placement}, most - placement.placed, budget,
                                PreferSent::kYes),
               [&](NodeId node, Count count) { add(placement, node, count, moves, now); });
  finish_planning(placement);
  if (placement.placed == placement.asked || placement.is_edit_waiting()) return;

  std::string scarce = budget.short_of(*placement.rules.base);
  for (const auto& [group, replica] : placement.rules.overrides) {
    if (scarce.empty()) scarce = budget.short_of(*replica);
  }
  if (violation) {
    placement.reason = *violation;
  } else if (!scarce.empty()) {
    placement.reason = tenant->explain_quota(model_, scarce);
  } else {
    placement.reason = explain_pending(Layout{model_, placement});
  }
}

void Planner::finish_planning(Placement& placement) {
  const std::pair before{placement.roll_base, placement.ready_floor};
  dispatch(model_, placement);
  if (before != std::pair{placement.roll_base, placement.ready_floor}) {
    changes_.workloads.insert(placement.name());
  }
  placement.granted = placement.placed;
  if (tenant_of(placement) != nullptr) {
    update_usage(placement, usage_of(placement));
    const bool follows_plan = placement.is_converged || placement.usage == planned_usage(placement);
    const Resources stored = follows_plan ? Resources{} : placement.usage;
    if (std::exchange(placement.stored_usage, stored) != stored)
      changes_.workloads.insert(placement.name());
  }
  changes_.statuses.insert(placement.name());

  if (placement.placed < placement.asked || placement.is_edit_waiting()) {
    pending_.insert(&placement);
  } else {
    pending_.erase(&placement);
  }
  retry_at_.erase(&placement);
  for (const auto& [node, binding] : placement.bindings) {
    if (binding.backoff_until == WallTime{}) continue;
    WallTime& time = retry_at_.try_emplace(&placement, binding.backoff_until).first->second;
    time = std::min(time, binding.backoff_until);
  }
}

void Planner::update_usage(Placement& placement, Resources usage) {
  Tenant* tenant = tenant_of(placement);
  if (tenant == nullptr) return;
  for (const auto& [resource, amount] : placement.usage) {
    has_quota_grown_ |= amount_of(usage, resource) < amount;
  }
  tenant->update_usage(placement.usage, usage);
  placement.usage = std::move(usage);
}

std::optional<std::function<void()>> Planner::move(const std::string& workload, NodeId from,
                                                   NodeId to, Count ready_floor, WallTime now) {
  Placement& placement = model_.workloads.at(workload);
  const auto there = placement.bindings.find(to);
  const auto undo = [this, &placement, from, to, source = placement.bindings.at(from),
                     target = there == placement.bindings.end() ? Binding{} : there->second,
                     floor = placement.ready_floor, usage = placement.usage] {
    model_.change(placement, to, [&](Binding& binding) { binding = target; });
    model_.change(placement, from, [&](Binding& binding) { binding = source; });
    placement.ready_floor = floor;
    update_usage(placement, usage);
  };
  add(placement, to, 1, true, now);
  model_.change(placement, from, [](Binding& binding) {
    --binding.planned;
    binding.leaving = true;
  });
  if (const Tenant* tenant = tenant_of(placement)) {
    Resources usage = planned_usage(placement);
    if (!is_within(usage, tenant->allowance(model_, placement.usage))) {
      undo();
      return std::nullopt;
    }
    update_usage(placement, std::move(usage));
  }
  placement.ready_floor = std::max(placement.ready_floor, ready_floor);
  dirty_.insert(&placement);
  changes_.workloads.insert(workload);
  return undo;
}

Planner::Changes Planner::take_changes() {
  changes_.nodes = model_.take_changed_nodes();
  if (!changes_.nodes.empty() || !changes_.workloads.empty()) model_.drop_unused_templates();
  return std::exchange(changes_, {});
}

}  // namespace allot::cluster
