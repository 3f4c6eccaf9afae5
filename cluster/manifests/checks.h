#pragma once

#include "api/documents.pb.h"
#include "api/fields.h"
#include "cluster/manifests/field.h"

// Each overload validates one document on its own, throwing at the first fault, and rewrites its
// amounts in canonical form. fleet_checks.h has the checks that depend on the rest of the fleet.
namespace allot::cluster {

void check(const Field& field, api::NodeConfig& config);
void check(const Field& field, api::WorkloadSpec& workload);
void check(const Field& field, api::TenantSpec& tenant);
void check(const Field& field, api::QuotaSource& source);
void check(const Field& field, api::RebalancePolicy& policy);
void check(const Field& field, api::NodeSpec& node);

void check_labels(const api::Labels& labels);

}  // namespace allot::cluster
