#pragma once

#include "api/hub.pb.h"
#include "cluster/scheduler/planner.h"

// Turns the plan into the statuses that users see and the lists that nodes are sent.
namespace allot::cluster {

// The state of a workload's roll, or of a config's rollout, that has stopped on a problem.
inline constexpr const char* kHalted = "Halted";

// The status with the plan but without what nodes report, as `allot plan` shows it.
api::WorkloadStatus decisions_of(const Model& model, const Placement& placement);
// The full status, including what each node reports that it runs.
api::WorkloadStatus status_of(const Model& model, const Placement& placement);
// The state and the counts, without groups, decisions or spec.
api::WorkloadStatus summary_of(const Model& model, const Placement& placement);

api::TenantStatus status_of(const Model& model, const Tenant& tenant);

// The workloads that have been sent to a node, sorted by name, each with its binding there.
std::vector<std::pair<const Placement*, const Binding*>> sent_to(const Model& model, NodeId node);

}  // namespace allot::cluster
