#pragma once

#include "cluster/manifests/manifests.h"
#include "cluster/scheduler/quota.h"

namespace allot::cluster {

// The workload with its tenant's default requests. Refuses one that breaks the tenant's rules, or
// whose tenant is not there (`tenant` is null).
api::WorkloadSpec under_tenant(const Document& document, const Tenant* tenant);

}  // namespace allot::cluster
