// The plan as the store keeps it.

#include "cluster/scheduler/planner.h"
#include "lib/errors/error.h"

namespace allot::cluster {

api::StoredWorkload stored_form(const Placement& placement) {
  api::StoredWorkload stored;
  *stored.mutable_spec() = placement.spec;
  if (placement.rules.spec.generation() != placement.spec.generation()) {
    *stored.mutable_planned() = placement.rules.spec;
  }
  stored.set_roll_base(placement.roll_base);
  stored.set_ready_floor(placement.ready_floor);
  *stored.mutable_charge() = api::to_quantities(placement.stored_charge);
  return stored;
}

api::StoredNode::Holding stored_form(const Placement& placement, const Holding& holding) {
  api::StoredNode::Holding stored;
  stored.set_workload(placement.name());
  stored.set_planned_hash(holding.planned_template->hash);
  stored.set_planned(holding.planned);
  if (holding.sent > 0) stored.set_sent_hash(holding.sent_template->hash);
  stored.set_sent(holding.sent);
  stored.set_step(holding.step);
  stored.set_generation(holding.generation);
  stored.set_leaving(holding.leaving);
  stored.set_awaited(holding.awaited);
  stored.set_since(to_seconds(holding.since));
  stored.set_shunned_until(to_seconds(holding.shunned_until));
  return stored;
}

void Planner::restore(const api::StoredWorkload& stored) {
  Placement& placement = admit(stored.spec());
  placement.rules = compile(stored.has_planned() ? stored.planned() : stored.spec());
  placement.roll_base = stored.roll_base();
  placement.ready_floor = stored.ready_floor();
  recharge(placement, placement.stored_charge = api::from_quantities(stored.charge()));
}

void Planner::restore(NodeId node, const api::StoredNode::Holding& stored) {
  Placement& placement = model_.workloads.at(stored.workload());
  const TemplateHandle& planned = model_.templates().at(stored.planned_hash());
  model_.change(placement, node, [&](Holding& holding) {
    holding = {planned,
               stored.sent() > 0 ? model_.templates().at(stored.sent_hash()) : nullptr,
               stored.planned(),
               stored.sent(),
               stored.step(),
               stored.generation(),
               stored.leaving(),
               stored.awaited(),
               from_seconds(stored.since()),
               from_seconds(stored.shunned_until())};
  });
  placement.granted = placement.placed;
  if (tenant_of(placement) == nullptr || !placement.stored_charge.empty()) return;
  Resources charge = placement.charge;
  for (const auto& [resource, amount] : planned->requests) {
    charge[resource] += amount.scaled(stored.planned(), 1);
  }
  recharge(placement, std::move(charge));
}

}  // namespace allot::cluster
