#include "cluster/manifests/load.h"

#include "cluster/manifests/fleet_checks.h"

namespace allot::cluster {

namespace {

void load_bindings(const Document& document, const api::NodeSpec& node, Planner& planner) {
  const Model& model = planner.model();
  const NodeId id = model.node_ids().at(node.name());
  for (const auto& [workload, count] : api::sorted(node.replicas())) {
    const auto found = model.workloads.find(workload);
    if (found == model.workloads.end()) {
      throw document.refusal("replicas", fmt::format("there is no workload {}", quote(workload)));
    }
    const Rules& rules = found->second.rules;
    const Template& replica = *rules.template_for(model.group_name(rules, id));
    if (count > most_on(model, id, {}, replica)) {
      throw document.refusal("replicas", fmt::format("{} of {} do not fit there", count, workload));
    }
    api::StoredNode::Binding binding;
    binding.set_workload(workload);
    binding.set_planned_hash(replica.hash);
    binding.set_planned(count);
    planner.restore(id, binding);
  }
}

}  // namespace

void load_documents(const std::vector<Document>& documents, Planner& planner) {
  std::set<std::string> users;
  for (const Document& document : documents) {
    if (const auto* tenant = std::get_if<api::TenantSpec>(&document.spec))
      planner.set_tenant(*tenant);
    if (const auto* workload = std::get_if<api::WorkloadSpec>(&document.spec))
      users.insert(workload->user());
  }
  std::vector<api::WorkloadSpec> workloads;
  for (const Document& document : documents) {
    if (const auto* node = std::get_if<api::NodeSpec>(&document.spec)) {
      planner.set_node(node->name(), {.labels = api::sorted(node->labels()),
                                      .allocatable = api::from_quantities(node->allocatable()),
                                      .local = api::from_quantities(node->requested()),
                                      .online = true,
                                      .cordoned = node->unschedulable(),
                                      .runs_commands = true,
                                      .users = users});
    } else if (const auto* workload = std::get_if<api::WorkloadSpec>(&document.spec)) {
      const auto tenant = planner.tenants().find(workload->tenant());
      workloads.push_back(with_tenant_defaults(
          document, tenant == planner.tenants().end() ? nullptr : &tenant->second));
      workloads.back().set_generation(1);
      workloads.back().set_replicas(replicas_of(*workload));
    }
  }
  check_fleet_limits(planner.model(), workloads);
  for (const api::WorkloadSpec& workload : workloads) planner.set_workload(workload);
  for (const Document& document : documents) {
    if (const auto* node = std::get_if<api::NodeSpec>(&document.spec)) {
      load_bindings(document, *node, planner);
    }
  }
}

}  // namespace allot::cluster
