// A node as users see it.

#include "cluster/nodes/bundle.h"
#include "cluster/nodes/registry.h"

namespace allot::cluster {

api::NodeStatus Registry::status_of(const Member& member) const {
  api::NodeStatus status;
  status.ParseFromString(member.status);
  const api::StoredNode& record = member.record;
  status.set_name(member.name);
  *status.mutable_labels() = record.labels();
  *status.mutable_capacity() = record.capacity();
  *status.mutable_allocatable() = record.allocatable();
  status.set_unschedulable(record.cordoned());
  status.set_draining(record.draining());
  api::BundleStatus& bundle = *status.mutable_bundle();
  bundle.set_current(
      member.has_bundle() &&
      std::ranges::all_of(member.replicas, [](const auto& one) { return one.count() > 0; }));
  bundle.clear_configs();
  for (const auto& layer : record.layers()) bundle.add_configs(layer.config());
  status.clear_workloads();
  for (const auto& [placement, holding] : sent_to(planner_.model(), member.id)) {
    api::Workload& item = *status.add_workloads();
    item.set_name(placement->name());
    item.set_replicas(holding->sent);
    item.set_priority(holding->sent_template->spec.priority());
    for (const auto& [resource, amount] : holding->sent_template->requests) {
      if (resource == kPods) continue;
      (*item.mutable_requests())[resource] =
          format_amount(resource, amount.scaled(holding->sent, 1));
    }
  }
  if (!member.connected) {
    const ConditionReason lost{reasons::kLost,
                               "it is not heard, and its replicas were placed elsewhere"};
    const ConditionReason silent{reasons::kSilent, "it is not heard; this is its last report"};
    api::mark_not_ready(status, record.lost() ? lost : silent, member.absent_since.wall);
  } else if (member.is_joining()) {
    api::mark_not_ready(status, {reasons::kJoining, "it has yet to take its settings"},
                        member.absent_since.wall);
  }
  return status;
}

}  // namespace allot::cluster
