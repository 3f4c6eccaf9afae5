#pragma once

#include "api/hub.pb.h"
#include "cluster/scheduler/planner.h"

// The plan as users and nodes see it.
namespace allot::cluster {

// Only what was decided, as `allot plan` shows it.
api::WorkloadStatus decisions_of(const Model& model, const Placement& placement);
// With what the nodes run.
api::WorkloadStatus status_of(const Model& model, const Placement& placement);
// The same without groups, decisions or spec.
api::WorkloadStatus summary_of(const Model& model, const Placement& placement);

api::TenantStatus status_of(const Model& model, const Tenant& tenant);

// The workloads that have been sent to a node, by name.
std::vector<std::pair<const Placement*, const Holding*>> sent_to(const Model& model, NodeId node);

}  // namespace allot::cluster
