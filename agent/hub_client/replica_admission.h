#pragma once

#include "agent/workloads/workload.h"
#include "api/bundle.pb.h"
#include "api/fields.h"
#include "resources/admission.h"

namespace allot::agent {

// One workload of a bundle.
struct DesiredReplicas {
  api::Bundle::Entry entry{};
  Resources requests{};  // of one replica, without pods
  std::string flaw{};    // why it cannot be read

  static DesiredReplicas read(const api::Bundle::Entry& entry);
  std::int64_t count() const { return entry.count(); }
  bool runs() const { return !entry.replica().command().empty(); }
  // Of all its replicas, with pods.
  Resources total() const;
};

// What the node makes of an order.
struct AdmittedReplicas {
  DesiredReplicas kept{};  // what it runs by: the order, fewer of it, or the order before
  std::int64_t accepted = 0;
  std::string refusal{};
  bool may_start = true;
};

// By workload.
using DesiredByWorkload = std::map<std::string, DesiredReplicas>;
using AdmittedByWorkload = std::map<std::string, AdmittedReplicas>;

DesiredByWorkload desired_in(const api::Bundle& bundle);

// Why such replicas may not run here, whatever the room.
using Objection = std::function<std::optional<std::string>(const DesiredReplicas&)>;

// Takes each workload separately, against what local work leaves of `room`. Whatever asks for no
// more than was kept before is always taken.
AdmittedByWorkload admit_replicas(const DesiredByWorkload& desired_by_workload,
                                  const AdmittedByWorkload& before, Availability room,
                                  const Objection& objection);

}  // namespace allot::agent
