#pragma once

#include "cluster/manifests/manifests.h"
#include "cluster/scheduler/quota.h"

namespace allot::cluster {

// Admission checks: what a workload must satisfy, given the rest of the fleet, to be accepted.

// Throws if the fleet would exceed its size limits once `edited` are added or replace the workloads
// of the same names.
void check_fleet_limits(const Model& model, const std::vector<api::WorkloadSpec>& edited);
// The same with lower limits, for edits made with a tenant's credentials, so that one tenant cannot
// use up the fleet's limits. It also refuses an extended or hugepage resource that no node offers
// and no workload has requested before.
void check_tenant_limits(const Model& model, const std::string& tenant,
                         const std::vector<api::WorkloadSpec>& edited);

// An upper bound on the bytes that the workload's spec and templates take in the store.
std::size_t size_of_templates(const api::WorkloadSpec& spec);

// Returns the document's workload with its tenant's default requests filled in. Throws if it breaks
// the tenant's rules, or if it names a tenant and `tenant` is null.
api::WorkloadSpec with_tenant_defaults(const Document& document, const Tenant* tenant);

}  // namespace allot::cluster
