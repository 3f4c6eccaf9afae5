#include "cluster/scheduler/status.h"

#include "cluster/scheduler/dispatch.h"
#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

std::string hash_text(std::uint64_t hash) { return hash == 0 ? "" : fmt::format("{:016x}", hash); }

std::vector<NodeId> nodes_by_name(const Model& model, const Placement& placement) {
  std::vector<NodeId> nodes;
  for (const auto& [node, binding] : placement.bindings) nodes.push_back(node);
  std::ranges::sort(
      nodes, {}, [&](NodeId node) -> const auto& { return model.node(node).name; });
  return nodes;
}

api::WorkloadStatus counts_of(const Placement& placement) {
  api::WorkloadStatus status;
  status.set_name(placement.name());
  // The replicas that a waiting edit would add count as pending.
  const Count count = placement.rules.replicas;
  const Count groups =
      placement.rules.division == Division::kReplicate && count > 0 ? placement.asked / count : 1;
  const Count waiting =
      std::min(std::max<Count>(replicas_of(placement.spec) - count, 0) * groups, kMostReplicas);
  status.set_replicas(placement.asked + waiting);
  status.set_pending(placement.asked + waiting - placement.placed);
  status.set_reason(placement.reason);
  status.set_generation(placement.rules.spec.generation());
  status.set_hash(hash_text(placement.rules.base->hash));
  return status;
}

void describe_running(const Model& model, const Placement& placement, NodeId node,
                      api::WorkloadStatus::Decision& decision) {
  const Binding& binding = placement.bindings.at(node);
  decision.set_hash(hash_text(binding.planned_template->hash));
  api::WorkloadStatus::Running& running = *decision.mutable_running();
  // A node is sent nothing for an edit that does not affect it, so it already runs the latest
  // generation.
  const bool is_current = binding.is_sent() && binding.is_acknowledged();
  running.set_generation(is_current ? placement.rules.spec.generation()
                                    : binding.observed.generation);
  running.set_hash(hash_text(binding.observed.hash));
  running.set_replicas(binding.observed.count);
  running.set_ready(model.node(node).online ? binding.observed.ready : 0);
  if (const auto note = placement.notes.find(node); note != placement.notes.end()) {
    running.set_message(note->second);
  }
  if (!model.node(node).online) running.set_message("the node is not ready");
}

void add_decisions(const Model& model, const Placement& placement, bool with_running,
                   api::WorkloadStatus& status) {
  std::map<std::string_view, Count> groups;
  for (const NodeId node : nodes_by_name(model, placement)) {
    const Binding& binding = placement.bindings.at(node);
    if (binding.planned == 0 && !with_running) continue;
    auto& decision = binding.planned > 0 ? *status.add_decisions() : *status.add_leaving();
    decision.set_node(model.node(node).name);
    decision.set_replicas(binding.planned);
    if (with_running) describe_running(model, placement, node, decision);
    if (binding.planned > 0) groups[model.group_name(placement.rules, node)] += binding.planned;
  }
  for (const auto& [name, replicas] : groups) {
    api::WorkloadStatus::Group& group = *status.add_groups();
    group.set_name(std::string(name));
    group.set_replicas(replicas);
  }
}

}  // namespace

api::WorkloadStatus decisions_of(const Model& model, const Placement& placement) {
  api::WorkloadStatus status = counts_of(placement);
  add_decisions(model, placement, false, status);
  return status;
}

api::WorkloadStatus summary_of(const Model& model, const Placement& placement) {
  api::WorkloadStatus status = counts_of(placement);
  Count ready = 0;
  bool rolls = false;
  bool moves = false;
  bool starts = false;
  for (const auto& [node, binding] : placement.bindings) {
    const Count here =
        model.node(node).online ? std::min<Count>(binding.observed.ready, binding.sent) : 0;
    ready += here;
    rolls |= binding.is_outdated() || is_rolling(binding);
    moves |= binding.sent > binding.planned;
    starts |= here < binding.planned || (model.node(node).online && !binding.is_acknowledged());
    if (!model.node(node).online && binding.planned > 0) {
      status.set_message(fmt::format("it waits for {}, which is not ready", model.node(node).name));
    }
  }
  status.set_ready(std::min<Count>(ready, status.replicas()));
  const char* idle_state = status.pending() > 0 ? "Pending" : "Complete";
  status.set_state(rolls ? "Rolling" : moves ? "Moving" : starts ? "Starting" : idle_state);
  if (const auto node = failing_node(model, placement)) {
    const auto note = placement.notes.find(*node);
    status.set_message(fmt::format("on {}: {}", model.node(*node).name,
                                   note == placement.notes.end() ? "replicas fail" : note->second));
    if (rolls) status.set_state(kHalted);
  } else if (placement.lacks_room_to_roll()) {
    status.set_state(kHalted);
    status.set_message(fmt::format(
        "as edited, only {} of {} replicas have a place, so the old ones stay; make room, scale "
        "down, or edit it again",
        placement.placed, std::min(placement.roll_base, placement.asked)));
  }
  return status;
}

api::WorkloadStatus status_of(const Model& model, const Placement& placement) {
  api::WorkloadStatus status = summary_of(model, placement);
  add_decisions(model, placement, true, status);
  *status.mutable_spec() = placement.spec;
  return status;
}

api::TenantStatus status_of(const Model& model, const Tenant& tenant) {
  api::TenantStatus status;
  status.set_name(tenant.spec().name());
  const Resources hard = tenant.hard(model);
  Resources used = tenant.used();
  std::erase_if(used, [](const auto& entry) { return entry.second.is_zero(); });
  for (const auto& [resource, amount] : hard) used.try_emplace(resource);
  *status.mutable_hard() = api::to_quantities(hard);
  *status.mutable_used() = api::to_quantities(used);
  *status.mutable_spec() = tenant.spec();
  return status;
}

std::vector<std::pair<const Placement*, const Binding*>> sent_to(const Model& model, NodeId node) {
  std::vector<std::pair<const Placement*, const Binding*>> sent;
  for (const Placement* placement : model.node(node).placements) {
    const Binding& binding = placement->bindings.at(node);
    if (binding.sent > 0) sent.emplace_back(placement, &binding);
  }
  std::ranges::sort(
      sent, {}, [](const auto& one) -> const auto& { return one.first->name(); });
  return sent;
}

}  // namespace allot::cluster
