#include "cluster/scheduler/status.h"

#include "cluster/scheduler/dispatch.h"
#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

std::string hash_text(std::uint64_t hash) { return hash == 0 ? "" : fmt::format("{:016x}", hash); }

std::vector<NodeId> nodes_by_name(const Model& model, const Placement& placement) {
  std::vector<NodeId> nodes;
  for (const auto& [node, holding] : placement.holdings) nodes.push_back(node);
  std::ranges::sort(
      nodes, {}, [&](NodeId node) -> const auto& { return model.node(node).name; });
  return nodes;
}

api::WorkloadStatus counts_of(const Placement& placement) {
  api::WorkloadStatus status;
  status.set_name(placement.name());
  // While an edit waits for quota, so do the replicas that it adds.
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
  const Holding& holding = placement.holdings.at(node);
  decision.set_hash(hash_text(holding.planned_template->hash));
  api::WorkloadStatus::Running& running = *decision.mutable_running();
  // An edit that changes nothing on a node sends it nothing, and it runs that generation as it is.
  const bool is_current = holding.is_sent() && holding.is_acknowledged();
  running.set_generation(is_current ? placement.rules.spec.generation() : holding.seen.generation);
  running.set_hash(hash_text(holding.seen.hash));
  running.set_replicas(holding.seen.count);
  running.set_ready(model.node(node).online ? holding.seen.ready : 0);
  if (const auto note = placement.notes.find(node); note != placement.notes.end()) {
    running.set_message(note->second);
  }
  if (!model.node(node).online) running.set_message("the node is not ready");
}

void add_decisions(const Model& model, const Placement& placement, bool with_running,
                   api::WorkloadStatus& status) {
  std::map<std::string_view, Count> groups;
  for (const NodeId node : nodes_by_name(model, placement)) {
    const Holding& holding = placement.holdings.at(node);
    if (holding.planned == 0 && !with_running) continue;
    auto& decision = holding.planned > 0 ? *status.add_decisions() : *status.add_leaving();
    decision.set_node(model.node(node).name);
    decision.set_replicas(holding.planned);
    if (with_running) describe_running(model, placement, node, decision);
    if (holding.planned > 0) groups[model.group_name(placement.rules, node)] += holding.planned;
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
  for (const auto& [node, holding] : placement.holdings) {
    const Count here =
        model.node(node).online ? std::min<Count>(holding.seen.ready, holding.sent) : 0;
    ready += here;
    rolls |= holding.is_outdated() || is_rolling(holding);
    moves |= holding.sent > holding.planned;
    starts |= here < holding.planned || (model.node(node).online && !holding.is_acknowledged());
    if (!model.node(node).online && holding.planned > 0) {
      status.set_message(fmt::format("it waits for {}, which is not ready", model.node(node).name));
    }
  }
  status.set_ready(std::min<Count>(ready, status.replicas()));
  const char* at_rest = status.pending() > 0 ? "Pending" : "Complete";
  status.set_state(rolls ? "Rolling" : moves ? "Moving" : starts ? "Starting" : at_rest);
  if (const auto node = failing_node(model, placement)) {
    const auto note = placement.notes.find(*node);
    status.set_message(fmt::format("on {}: {}", model.node(*node).name,
                                   note == placement.notes.end() ? "replicas fail" : note->second));
    if (rolls) status.set_state("Halted");
  } else if (placement.lacks_room_to_roll()) {
    status.set_state("Halted");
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

std::vector<std::pair<const Placement*, const Holding*>> sent_to(const Model& model, NodeId node) {
  std::vector<std::pair<const Placement*, const Holding*>> sent;
  for (const Placement* resident : model.node(node).residents) {
    const Holding& holding = resident->holdings.at(node);
    if (holding.sent > 0) sent.emplace_back(resident, &holding);
  }
  std::ranges::sort(
      sent, {}, [](const auto& one) -> const auto& { return one.first->name(); });
  return sent;
}

}  // namespace allot::cluster
