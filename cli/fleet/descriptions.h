#pragma once

#include "api/fields.h"
#include "api/hub.pb.h"

// What `allot describe` prints.
namespace allot::cli {

std::string description_of(const api::NodeStatus& node);
std::string description_of(const api::ConfigStatus& config);
std::string description_of(const api::WorkloadStatus& workload);
std::string description_of(const api::TenantStatus& tenant);
std::string description_of(const api::QuotaSourceStatus& source);
std::string description_of(const api::RebalancePolicy& policy);
std::string description_of(const api::Grant& grant);

}  // namespace allot::cli
