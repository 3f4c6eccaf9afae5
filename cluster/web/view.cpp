#include "cluster/web/view.h"

namespace allot::cluster {
namespace {

void describe_bar(const Member& member, const Node& node, const char* resource,
                  api::FleetView::Bar& bar) {
  const auto real = [&](Amount amount) {
    return static_cast<double>(amount.count()) / (resource == std::string_view{kCpu} ? 1000 : 1);
  };
  const auto capacity = member.record.capacity().find(resource);
  if (capacity != member.record.capacity().end())
    bar.set_capacity(real(parse_amount(resource, capacity->second)));
  bar.set_allocatable(real(amount_of(node.allocatable, resource)));
  bar.set_requested(real(amount_of(member.requested, resource)));
}

void describe_node(const Model& model, const Member& member, api::FleetView::Node& out) {
  const Node& node = model.node(member.id);
  out.set_name(member.name);
  if (!node.online) out.add_troubles("NotReady");
  if (node.lost) out.add_troubles("Lost");
  if (node.cordoned) out.add_troubles(node.draining ? "Draining" : "Cordoned");
  if (!member.settings_refusal.empty()) out.add_troubles("SettingsRejected");
  for (const std::string& trouble : member.problems) out.add_troubles(trouble);
  *out.mutable_labels() = member.record.labels();
  describe_bar(member, node, kCpu, *out.mutable_cpu());
  describe_bar(member, node, kMemory, *out.mutable_memory());
  for (const auto& layer : member.record.layers()) out.add_configs(layer.config());
  for (const api::ReplicaReport& report : member.replicas)
    out.set_replicas(out.replicas() + report.accepted());
}

}  // namespace

// The page needs no credentials, so it gets no command, environment or URL.
api::FleetView view_of(const Fleet& fleet, const std::vector<api::QuotaSourceStatus>& sources) {
  api::FleetView view;
  const Model& model = fleet.planner.model();
  for (const auto& [name, member] : fleet.registry.members())
    describe_node(model, member, *view.add_nodes());
  for (api::ConfigStatus& status : fleet.rollouts.statuses()) {
    status.clear_spec();
    *view.add_configs() = std::move(status);
  }
  for (const auto& [name, placement] : model.workloads) {
    api::WorkloadStatus& status = *view.add_workloads() = summary_of(model, placement);
    status.mutable_spec()->set_tenant(placement.spec.tenant());
    *status.mutable_spec()->mutable_requests() = placement.spec.requests();
  }
  for (const auto& [name, tenant] : fleet.planner.tenants())
    *view.add_tenants() = fleet.tenants.status_of(name);
  for (const api::QuotaSourceStatus& source : sources) {
    *view.add_sources() = source;
    view.mutable_sources()->rbegin()->clear_spec();
  }
  return view;
}

}  // namespace allot::cluster
