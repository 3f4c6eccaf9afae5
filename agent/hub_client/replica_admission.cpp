#include "agent/hub_client/replica_admission.h"

#include "agent/workloads/requests.h"
#include "api/values.h"
#include "lib/errors/error.h"
#include "lib/text/duration.h"

namespace allot::agent {
namespace {

constexpr std::int64_t kMostServices = 1000;

DesiredReplicas with_count(DesiredReplicas desired, std::int64_t count) {
  desired.entry.set_count(count);
  return desired;
}

bool is_no_larger(const DesiredReplicas& desired, const DesiredReplicas& other) {
  return std::ranges::all_of(desired.requests, [&](const auto& request) {
    return request.second <= amount_of(other.requests, request.first);
  });
}

void subtract_from(Resources& total, const Resources& part) {
  for (const auto& [resource, amount] : part) total[resource] = total[resource] - amount;
}

std::int64_t how_many_fit(const Availability& node, const DesiredReplicas& desired) {
  std::int64_t count = desired.runs() ? std::min(desired.count(), kMostServices) : desired.count();
  for (const auto& [resource, amount] : with_count(desired, 1).total()) {
    const Amount free = free_amount(node.allocatable, node.requested, resource);
    count = std::min(count, free.count() / amount.count());
  }
  return count;
}

// Admits as many of `desired` as fit. Before and after the call, `node.requested` includes the
// `kept` replicas of every workload, this one's too.
void admit_more(const DesiredReplicas& desired, Availability& node, AdmittedReplicas& admitted) {
  subtract_from(node.requested, admitted.kept.total());
  const std::int32_t priority = desired.entry.replica().priority();
  const std::int64_t fit =
      admission_refusal(node, desired.requests, priority) ? 0 : how_many_fit(node, desired);
  // Replicas of an older template are replaced only if all of the new ones fit.
  const bool has_older = admitted.kept.count() > admitted.accepted;
  if (fit == desired.count() || (fit > admitted.accepted && !has_older)) {
    admitted = {with_count(desired, fit), fit};
  }
  if (fit < desired.count()) {
    Availability after = node;
    add_to(after.requested, with_count(desired, fit).total());
    admitted.refusal = admission_refusal(after, desired.requests, priority)
                           .value_or(fmt::format("the limit is {} replicas", kMostServices));
  }
  add_to(node.requested, admitted.kept.total());
}

}  // namespace

DesiredReplicas DesiredReplicas::read(const api::Bundle::Entry& entry) {
  DesiredReplicas desired{entry};
  const api::ReplicaTemplate& replica = entry.replica();
  try {
    api::check_workload_name(replica.workload());
    if (!replica.tenant().empty()) api::check_workload_name(replica.tenant());
    if (desired.runs()) api::check_program(replica.command(0));
    if (!replica.ready_after().empty()) parse_duration(replica.ready_after());
    desired.requests = make_requests(api::from_quantities(replica.requests()),
                                     api::from_quantities(replica.limits()), replica.priority())
                           .resources;
  } catch (const Error& error) {
    desired.parse_error = error.what();
  }
  return desired;
}

Resources DesiredReplicas::total() const {
  Resources sum{{kPods, Amount{count()}}};
  for (const auto& [resource, amount] : requests) sum[resource] = amount.scaled(count(), 1);
  return sum;
}

DesiredByWorkload desired_in(const api::Bundle& bundle) {
  DesiredByWorkload desired_by_workload;
  for (const auto& entry : bundle.entries()) {
    desired_by_workload[entry.replica().workload()] = DesiredReplicas::read(entry);
  }
  return desired_by_workload;
}

AdmittedByWorkload admit_replicas(const DesiredByWorkload& desired_by_workload,
                                  const AdmittedByWorkload& before, Availability node,
                                  const RefusalCheck& check) {
  AdmittedByWorkload after;
  std::vector<const DesiredReplicas*> pending;
  for (const auto& [name, desired] : desired_by_workload) {
    AdmittedReplicas& admitted = after[name];
    const auto refusal = desired.parse_error.empty() ? check(desired) : desired.parse_error;
    if (const auto old = before.find(name); old != before.end()) {
      const DesiredReplicas& kept = old->second.kept;
      const bool can_switch = !refusal && is_no_larger(desired, kept);
      admitted.kept =
          with_count(can_switch ? desired : kept, std::min(desired.count(), kept.count()));
      admitted.accepted = can_switch ? admitted.kept.count() : 0;
      admitted.may_start = !check(admitted.kept);
    }
    admitted.refusal = refusal.value_or("");
    add_to(node.requested, admitted.kept.total());
    if (!refusal && admitted.accepted < desired.count()) pending.push_back(&desired);
  }
  std::ranges::stable_sort(pending, std::greater{}, [](const DesiredReplicas* one) {
    return one->entry.replica().priority();
  });
  for (const DesiredReplicas* desired : pending)
    admit_more(*desired, node, after.at(desired->entry.replica().workload()));
  return after;
}

}  // namespace allot::agent
