// The plan as the store keeps it.

#include "cluster/scheduler/planner.h"

namespace allot::cluster {

api::StoredWorkload stored_form(const Placement& placement) {
  api::StoredWorkload stored;
  *stored.mutable_spec() = placement.spec;
  if (placement.is_edit_waiting()) *stored.mutable_planned() = placement.rules.spec;
  stored.set_roll_base(placement.roll_base);
  stored.set_ready_floor(placement.ready_floor);
  *stored.mutable_usage() = api::to_quantities(placement.stored_usage);
  return stored;
}

api::StoredNode::Binding stored_form(const Placement& placement, const Binding& binding) {
  api::StoredNode::Binding stored;
  stored.set_workload(placement.name());
  stored.set_planned_hash(binding.planned_template->hash);
  stored.set_planned(binding.planned);
  if (binding.sent > 0) stored.set_sent_hash(binding.sent_template->hash);
  stored.set_sent(binding.sent);
  stored.set_step(binding.step);
  stored.set_generation(binding.generation);
  stored.set_leaving(binding.leaving);
  stored.set_awaited(binding.awaited);
  stored.set_since(to_seconds(binding.since));
  stored.set_backoff_until(to_seconds(binding.backoff_until));
  return stored;
}

void Planner::restore(const api::StoredWorkload& stored) {
  Placement& placement = upsert(stored.spec());
  placement.rules = compile(stored.has_planned() ? stored.planned() : stored.spec());
  placement.roll_base = stored.roll_base();
  placement.ready_floor = stored.ready_floor();
  update_usage(placement, placement.stored_usage = api::from_quantities(stored.usage()));
}

void Planner::restore(NodeId node, const api::StoredNode::Binding& stored) {
  Placement& placement = model_.workloads.at(stored.workload());
  const TemplateHandle& planned = model_.templates().at(stored.planned_hash());
  model_.change(placement, node, [&](Binding& binding) {
    binding = {planned,
               stored.sent() > 0 ? model_.templates().at(stored.sent_hash()) : nullptr,
               stored.planned(),
               stored.sent(),
               stored.step(),
               stored.generation(),
               stored.leaving(),
               stored.awaited(),
               from_seconds(stored.since()),
               from_seconds(stored.backoff_until())};
  });
  placement.granted = placement.placed;
  if (tenant_of(placement) == nullptr || !placement.stored_usage.empty()) return;
  Resources usage = placement.usage;
  for (const auto& [resource, amount] : planned->requests) {
    usage[resource] += amount.scaled(stored.planned(), 1);
  }
  update_usage(placement, std::move(usage));
}

}  // namespace allot::cluster
