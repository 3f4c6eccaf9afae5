#include "cluster/web/view.h"
#include "reporters/metrics/metrics.h"

namespace allot::cluster {
namespace {

using Bar = api::FleetView::Bar;

void add_nodes(const api::FleetView& view, reporters::Metrics& out) {
  out.begin("allot_hub_nodes", "Nodes that have joined.");
  out.add({}, view.nodes_size());
  std::map<std::string, int> troubled{
      {"NotReady", 0}, {"Overcommitted", 0}, {"SettingsRejected", 0}};
  for (const auto& node : view.nodes()) {
    for (const std::string& trouble : node.troubles()) ++troubled[trouble];
  }
  out.begin("allot_hub_troubled_nodes", "Nodes by trouble, such as NotReady.");
  for (const auto& [trouble, nodes] : troubled) out.add({{"trouble", trouble}}, nodes);
  out.begin("allot_hub_node_ready", "1 if the node is heard and Ready.");
  for (const auto& node : view.nodes()) {
    out.add({{"node", node.name()}}, std::ranges::count(node.troubles(), "NotReady") == 0 ? 1 : 0);
  }
  for (const auto& [name, help, figure] :
       {std::tuple{"allot_hub_node_allocatable", "In cores or bytes.", &Bar::allocatable},
        std::tuple{"allot_hub_node_requested", "By replicas and by local work.",
                   &Bar::requested}}) {
    out.begin(name, help);
    for (const auto& node : view.nodes()) {
      out.add({{"node", node.name()}, {"resource", kCpu}}, (node.cpu().*figure)());
      out.add({{"node", node.name()}, {"resource", kMemory}}, (node.memory().*figure)());
    }
  }
}

void add_documents(const api::FleetView& view, reporters::Metrics& out) {
  out.begin("allot_hub_config_halted", "1 if the config's rollout has halted.");
  for (const auto& one : view.configs())
    out.add({{"config", one.name()}}, one.state() == kHalted ? 1 : 0);
  out.begin("allot_hub_workload_halted", "1 if the workload's change has halted.");
  for (const auto& one : view.workloads())
    out.add({{"workload", one.name()}}, one.state() == kHalted ? 1 : 0);
  out.begin("allot_hub_workload_replicas", "Replicas that are asked for, pending and ready.");
  for (const auto& one : view.workloads()) {
    for (const auto& [state, count] :
         {std::pair{"asked", one.replicas()}, std::pair{"pending", one.pending()},
          std::pair{"ready", one.ready()}}) {
      out.add({{"workload", one.name()}, {"state", state}}, count);
    }
  }
  out.begin("allot_hub_tenant_hard", "The tenant's quota, in cores, bytes or a count.");
  for (const auto& one : view.tenants())
    out.add_amounts(api::from_quantities(one.hard()), {{"tenant", one.name()}});
  out.begin("allot_hub_tenant_used", "What the tenant's replicas request.");
  for (const auto& one : view.tenants())
    out.add_amounts(api::from_quantities(one.used()), {{"tenant", one.name()}});
  out.begin("allot_hub_quota_source_failing", "1 if the source's last reply was bad or missing.");
  for (const auto& one : view.sources())
    out.add({{"source", one.name()}}, one.state() == kFailing ? 1 : 0);
}

}  // namespace

std::string hub_metrics(const api::FleetView* view) {
  reporters::Metrics out;
  out.begin("allot_hub_leader", "1 if this hub leads.");
  out.add({}, view != nullptr ? 1 : 0);
  if (view != nullptr) {
    add_nodes(*view, out);
    add_documents(*view, out);
  }
  out.add_dropped_log_lines("allot_hub_log_lines_dropped_total");
  return out.text();
}

}  // namespace allot::cluster
