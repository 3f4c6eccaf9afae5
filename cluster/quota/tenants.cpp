#include "cluster/quota/tenants.h"

#include "api/json.h"
#include "cluster/scheduler/status.h"
#include "cluster/store/records.h"

namespace allot::cluster {
namespace {

const std::string kPrefix = "tenant/";

}  // namespace

void Tenants::load(const Records& records) {
  for_each_record<api::StoredTenant>(
      records, kPrefix, [&](const std::string&, auto tenant) { store(std::move(tenant)); });
}

const api::TenantSpec* Tenants::find(const std::string& name) const {
  const auto found = all_.find(name);
  return found == all_.end() ? nullptr : &found->second.spec();
}

api::TenantSpec Tenants::effective(const api::TenantSpec& spec) const {
  api::TenantSpec merged = spec;
  const auto found = all_.find(spec.name());
  if (found == all_.end() || !found->second.has_fed()) return merged;
  const api::TenantSpec& fed = found->second.fed();
  *merged.mutable_hard() = fed.hard();
  if (fed.has_limit_range()) *merged.mutable_limit_range() = fed.limit_range();
  return merged;
}

void Tenants::store(api::StoredTenant tenant) {
  const std::string name = tenant.spec().name();
  unsaved_[kPrefix + name] = tenant.SerializeAsString();
  planner_.set_tenant(effective((all_[name] = std::move(tenant)).spec()));
}

void Tenants::put(const api::TenantSpec& spec) {
  api::StoredTenant tenant = all_[spec.name()];
  *tenant.mutable_spec() = spec;
  store(std::move(tenant));
}

void Tenants::erase(const std::string& name) {
  unsaved_[kPrefix + name] = std::nullopt;
  planner_.remove_tenant(name);
  all_.erase(name);
}

void Tenants::feed(const std::string& source, const std::vector<api::TenantSpec>& reply) {
  std::size_t total = all_.size();
  for (const api::TenantSpec& fed : reply) {
    const auto found = all_.find(fed.name());
    if (found == all_.end()) {
      if (++total > kMostTenants) throw bad_input("the limit is {} tenants", kMostTenants);
    } else if (found->second.has_fed() && found->second.source() != source) {
      throw bad_input("tenant {} follows the QuotaSource {}", fed.name(), found->second.source());
    }
  }
  for (const api::TenantSpec& fed : reply) {
    api::StoredTenant tenant = all_[fed.name()];
    if (api::canonical_bytes(tenant.fed()) == api::canonical_bytes(fed)) continue;
    tenant.mutable_spec()->set_name(fed.name());
    tenant.set_source(source);
    *tenant.mutable_fed() = fed;
    store(std::move(tenant));
  }
}

void Tenants::forget_source(const std::string& source) {
  for (const auto& [name, tenant] : all_) {
    if (tenant.source() != source) continue;
    api::StoredTenant own;
    *own.mutable_spec() = effective(tenant.spec());
    store(std::move(own));
  }
}

api::TenantStatus Tenants::status_of(const std::string& name) const {
  api::TenantStatus status = cluster::status_of(planner_.model(), planner_.tenants().at(name));
  status.set_source(all_.at(name).source());
  return status;
}

}  // namespace allot::cluster
