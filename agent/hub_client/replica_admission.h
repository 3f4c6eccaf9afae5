#pragma once

#include "agent/workloads/workload.h"
#include "api/bundle.pb.h"
#include "api/fields.h"
#include "resources/admission.h"

namespace allot::agent {

// What the hub asks this node to run of one workload: a replica template and a count. A bundle is
// the hub's message with all of these and the node's settings.
struct DesiredReplicas {
  api::Bundle::Entry entry{};
  Resources requests{};       // of one replica, without the resource "pods"
  std::string parse_error{};  // empty if the entry is valid

  static DesiredReplicas read(const api::Bundle::Entry& entry);
  std::int64_t count() const { return entry.count(); }
  // Whether the template has a command. Without one, the replicas only reserve resources.
  bool runs() const { return !entry.replica().command().empty(); }
  // The requests of all the replicas together, with one "pods" for each.
  Resources total() const;
};

// The node's answer to one DesiredReplicas.
struct AdmittedReplicas {
  // What the node runs: the desired template with as many replicas as fit, or the previous template
  // if the new one is refused.
  DesiredReplicas kept{};
  std::int64_t accepted = 0;  // replicas of the desired template; zero if `kept` is an older one
  std::string refusal{};      // why `accepted` is less than the desired count
  bool may_start = true;      // false if the RefusalCheck now refuses `kept` too
};

// By workload.
using DesiredByWorkload = std::map<std::string, DesiredReplicas>;
using AdmittedByWorkload = std::map<std::string, AdmittedReplicas>;

DesiredByWorkload desired_in(const api::Bundle& bundle);

// Returns why such replicas may not run on this node however much is free, or nothing if they may.
using RefusalCheck = std::function<std::optional<std::string>(const DesiredReplicas&)>;

// Decides how many replicas of each workload the node accepts. `node.requested` must count only
// local workloads, and `before` is the result of the previous call.
//
// Replicas that were admitted before stay admitted, even if allocatable has fallen, and may change
// to a template that requests no more. Additional or larger replicas must fit into what is free,
// and the workload with the highest priority goes first.
//
// For example, a node with 4 CPUs runs 3 replicas of 1 CPU:
//   the hub asks for    the node runs    accepted
//   5 of 1 CPU          4 of 1 CPU       4
//   3 of 500m           3 of 500m        3
//   3 of 2 CPUs         3 of 1 CPU       0, since only two of the larger ones would fit
AdmittedByWorkload admit_replicas(const DesiredByWorkload& desired_by_workload,
                                  const AdmittedByWorkload& before, Availability node,
                                  const RefusalCheck& check);

}  // namespace allot::agent
