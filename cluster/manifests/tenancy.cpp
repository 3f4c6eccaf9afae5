#include "cluster/manifests/tenancy.h"

namespace allot::cluster {

api::WorkloadSpec under_tenant(const Document& document, const Tenant* tenant) {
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
    if (const auto objection = tenant->objection(requests, spec.priority())) {
      const bool too_high = spec.priority() > tenant->spec().max_priority();
      throw document.refusal(too_high ? "priority" : key, *objection);
    }
    try {
      check_limits(requests, api::from_quantities(spec.limits()));
    } catch (const Error& error) {
      throw document.refusal("limits", fmt::format("with the tenant's defaults, {}", error.what()));
    }
  }
  return spec;
}

}  // namespace allot::cluster
