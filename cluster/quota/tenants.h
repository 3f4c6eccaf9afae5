#pragma once

#include "api/hub.pb.h"
#include "cluster/scheduler/planner.h"
#include "cluster/store/store.h"

namespace allot::cluster {

inline constexpr std::size_t kMostTenants = 10'000;

// The Tenant documents, with what quota sources have said on top.
class Tenants {
 public:
  explicit Tenants(Planner& planner) : planner_(planner) {}

  void load(const Records& records);
  const api::TenantSpec* find(const std::string& name) const;
  // What would be in force with this document.
  api::TenantSpec in_force(const api::TenantSpec& spec) const;
  void put(const api::TenantSpec& spec);
  void erase(const std::string& name);

  // One reply, whole or not at all. A tenant that is not there yet is made.
  void feed(const std::string& source, const std::vector<api::TenantSpec>& reply);
  // Its last word becomes the tenants' own, so that no quota is lifted.
  void forget_source(const std::string& source);

  api::TenantStatus status_of(const std::string& name) const;
  void save(Writes& writes);

 private:
  void keep(api::StoredTenant tenant);

  Planner& planner_;
  std::map<std::string, api::StoredTenant> all_;
  Writes unsaved_;
};

}  // namespace allot::cluster
