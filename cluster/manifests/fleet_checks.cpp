#include "cluster/manifests/fleet_checks.h"

#include <algorithm>

namespace allot::cluster {
namespace {

constexpr std::size_t kMostWorkloads = 20'000;
constexpr Count kMostReplicasInFleet = 5'000'000;
constexpr std::size_t kMostRequestedResources = 100;
constexpr std::size_t kMostWorkloadsOfTenant = 1000;
constexpr Count kMostReplicasOfTenant = 100'000;
constexpr std::size_t kMostBytesOfTenant = std::size_t{4} << 20;

using Specs = std::vector<const api::WorkloadSpec*>;

Specs after_edit(const Model& model, const std::vector<api::WorkloadSpec>& edited) {
  Specs specs;
  std::set<std::string_view> names;
  for (const api::WorkloadSpec& spec : edited) {
    specs.push_back(&spec);
    names.insert(spec.name());
  }
  for (const auto& [name, placement] : model.workloads) {
    if (!names.contains(name)) specs.push_back(&placement.spec);
  }
  return specs;
}

// With `replicate`, the count is asked for in each of the groups that there are now.
Count replicas_asked(const Model& model, const api::WorkloadSpec& spec) {
  const api::Distribution& wanted = spec.distribution();
  if (parse_division(wanted.policy()) != Division::kReplicate) return replicas_of(spec);
  const auto known = model.workloads.find(spec.name());
  if (known != model.workloads.end() && &known->second.spec == &spec) {
    return std::max(known->second.asked, replicas_of(spec));
  }
  const Count groups = std::ssize(
      model.grouping({.spec = spec, .selector = api::sorted(spec.node_selector())})->names);
  const Count most = wanted.has_max_groups() ? wanted.max_groups() : kMostReplicas;
  return std::min(replicas_of(spec) * std::clamp<Count>(groups, 1, most), kMostReplicas);
}

Count replicas_in(const Model& model, const Specs& specs) {
  Count replicas = 0;
  for (const api::WorkloadSpec* spec : specs) replicas += replicas_asked(model, *spec);
  return replicas;
}

void add_resources(const api::WorkloadSpec& spec, std::set<std::string>& resources) {
  for (const auto& [resource, text] : spec.requests()) resources.insert(resource);
  for (const auto& [group, changes] : spec.overrides()) {
    for (const auto& [resource, text] : changes.requests()) resources.insert(resource);
  }
}

}  // namespace

std::size_t size_of_templates(const api::WorkloadSpec& spec) {
  return spec.ByteSizeLong() + spec.overrides().size() * template_of(spec, "").ByteSizeLong();
}

void check_fleet_limits(const Model& model, const std::vector<api::WorkloadSpec>& edited) {
  if (edited.empty()) return;
  const Specs specs = after_edit(model, edited);
  if (specs.size() > kMostWorkloads || replicas_in(model, specs) > kMostReplicasInFleet) {
    throw bad_input("the limit of a fleet is {} workloads and {} replicas", kMostWorkloads,
                    kMostReplicasInFleet);
  }
  std::set<std::string> resources;
  for (const api::WorkloadSpec* spec : specs) add_resources(*spec, resources);
  if (resources.size() > kMostRequestedResources) {
    throw bad_input("workloads may request {} different resources in all", kMostRequestedResources);
  }
}

void check_tenant_limits(const Model& model, const std::string& tenant,
                         const std::vector<api::WorkloadSpec>& edited) {
  if (edited.empty()) return;
  Specs specs = after_edit(model, edited);
  std::erase_if(specs, [&](const api::WorkloadSpec* spec) { return spec->tenant() != tenant; });
  std::size_t bytes = 0;
  for (const api::WorkloadSpec* spec : specs) bytes += size_of_templates(*spec);
  if (specs.size() > kMostWorkloadsOfTenant || replicas_in(model, specs) > kMostReplicasOfTenant ||
      bytes > kMostBytesOfTenant) {
    throw bad_input(
        "the limit of a tenant's own edits is {} workloads, {} replicas and {} MiB in all",
        kMostWorkloadsOfTenant, kMostReplicasOfTenant, kMostBytesOfTenant >> 20);
  }
  std::set<std::string> resources;
  for (const api::WorkloadSpec& spec : edited) add_resources(spec, resources);
  for (const std::string& resource : resources) {
    if ((is_extended(resource) || is_hugepages(resource)) &&
        model.fleet_allocatable(resource).is_zero() &&
        std::ranges::count(model.resources(), resource) == 0) {
      throw bad_input("no node offers {}; check the name", quote(resource));
    }
  }
}

api::WorkloadSpec with_tenant_defaults(const Document& document, const Tenant* tenant) {
  auto spec = std::get<api::WorkloadSpec>(document.spec);
  if (spec.tenant().empty()) return spec;
  if (tenant == nullptr) {
    throw document.refusal("tenant", fmt::format("there is no tenant {}; add a Tenant document",
                                                 quote(spec.tenant())));
  }
  const api::Quantities& defaults = tenant->spec().limit_range().default_();
  spec.mutable_requests()->insert(defaults.begin(), defaults.end());

  std::map<std::string, const char*> keys{{"", "requests"}};
  for (const auto& [group, changes] : spec.overrides()) keys[group] = "overrides";
  for (const auto& [group, key] : keys) {
    const Resources requests = api::from_quantities(template_of(spec, group).requests());
    if (const auto violation = tenant->violation(requests, spec.priority())) {
      const bool too_high = spec.priority() > tenant->spec().max_priority();
      throw document.refusal(too_high ? "priority" : key, *violation);
    }
    const Outcome error =
        outcome_of([&] { check_limits(requests, api::from_quantities(spec.limits())); });
    if (!error) continue;
    throw document.refusal("limits", fmt::format("with the tenant's defaults, {}", error->what()));
  }
  return spec;
}

}  // namespace allot::cluster
