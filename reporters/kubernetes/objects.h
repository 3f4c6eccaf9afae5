#pragma once

#include "api/fields.h"
#include "api/kubernetes.pb.h"
#include "reporters/kubernetes/reporter.h"

// Builds and compares the Kubernetes objects that allot writes. Nothing here does any I/O.
namespace allot::reporters {

// The Node to create: marked as this agent's, and tainted, since it runs no pods.
kubernetes::Node new_node(const KubernetesTarget& target, const std::string& name);
bool is_created_by_agent(const KubernetesTarget& target, const kubernetes::Node& node);

// The status to apply. If a kubelet owns the Node, the status holds only extended resources under
// `target.prefix`. Each has the same capacity and allocatable, because kubelet copies an extended
// resource's capacity to its allocatable.
kubernetes::Node::Status wanted_status(const KubernetesTarget& target,
                                       const api::NodeStatus& status);
// Whether `live` already has everything in `wanted`. Quantities are compared by value, because the
// server rewrites their text: "1000" becomes "1k".
bool is_up_to_date(const kubernetes::Node::Status& live, const kubernetes::Node::Status& wanted);

// An empty patch for a server-side apply. It holds the uid, so that it cannot be applied to another
// Node of the same name.
kubernetes::Node patch_for(const kubernetes::Node& live);
kubernetes::Lease renewed_lease(const kubernetes::Node& live, WallTime now);

}  // namespace allot::reporters
