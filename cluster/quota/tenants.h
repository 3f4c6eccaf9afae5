#pragma once

#include "api/hub.pb.h"
#include "cluster/scheduler/planner.h"
#include "cluster/store/store.h"

namespace allot::cluster {

inline constexpr std::size_t kMostTenants = 10'000;
// The state of a QuotaSource whose last reply was bad or missing.
inline constexpr const char* kFailing = "Failing";

// The Tenant documents, and the quotas that QuotaSources have set for them. A source's values
// override the document's. The planner is given the merged result.
class Tenants {
 public:
  // Each change is added to `unsaved`, which the owner stores.
  Tenants(Planner& planner, Writes& unsaved) : planner_(planner), unsaved_(unsaved) {}

  void load(const Records& records);
  const api::TenantSpec* find(const std::string& name) const;
  // The document with any source's values merged in.
  api::TenantSpec effective(const api::TenantSpec& spec) const;
  void put(const api::TenantSpec& spec);
  void erase(const std::string& name);

  // Applies one reply of a source, creating tenants that do not exist. If it throws, nothing has
  // changed.
  void feed(const std::string& source, const std::vector<api::TenantSpec>& reply);
  // Copies a deleted source's last values into its tenants' documents, so that no quota is lifted.
  void forget_source(const std::string& source);

  api::TenantStatus status_of(const std::string& name) const;

 private:
  void store(api::StoredTenant tenant);

  Planner& planner_;
  Writes& unsaved_;
  std::map<std::string, api::StoredTenant> all_;
};

}  // namespace allot::cluster
