#pragma once

#include "api/fields.h"
#include "api/kubernetes.pb.h"
#include "reporters/kubernetes/reporter.h"

// What allot wants in the Kubernetes API. All pure.
namespace allot::reporters {

// The Node to create: marked as this agent's, and tainted, since it runs no pods.
kubernetes::Node new_node(const KubernetesTarget& target, const std::string& name);
bool is_ours(const KubernetesTarget& target, const kubernetes::Node& node);

// Beside a kubelet, only extended resources under the prefix. Capacity and allocatable are then
// equal, since kubelet copies the one over the other.
kubernetes::Node::Status wanted_status(const KubernetesTarget& target,
                                       const api::NodeStatus& status);
// Quantities compare by value, since the server respells them.
bool shows(const kubernetes::Node::Status& live, const kubernetes::Node::Status& wanted);

// For a server-side apply. With the uid, it cannot land on another Node of the same name.
kubernetes::Node patch_for(const kubernetes::Node& live);
kubernetes::Lease renewed_lease(const kubernetes::Node& live, WallTime now);

}  // namespace allot::reporters
