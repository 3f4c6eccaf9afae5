#pragma once

#include "cluster/documents/documents.h"
#include "cluster/plan/quota.h"

namespace allot {

// The workload with its tenant's default requests. Refuses one that breaks the tenant's rules, or
// whose tenant is not there (`tenant` is null).
api::WorkloadSpec under_tenant(const Document& document, const Tenant* tenant);

}  // namespace allot
