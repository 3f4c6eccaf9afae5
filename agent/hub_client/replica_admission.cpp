#include "agent/hub_client/replica_admission.h"

#include "agent/workloads/requests.h"
#include "api/fields.h"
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

bool is_no_larger(const DesiredReplicas& desired, const DesiredReplicas& than) {
  return std::ranges::all_of(desired.requests, [&](const auto& request) {
    return request.second <= amount_of(than.requests, request.first);
  });
}

void take_from(Resources& total, const Resources& part) {
  for (const auto& [resource, amount] : part) total[resource] = total[resource] - amount;
}

std::int64_t how_many_fit(const Availability& room, const DesiredReplicas& desired) {
  std::int64_t count = desired.runs() ? std::min(desired.count(), kMostServices) : desired.count();
  for (const auto& [resource, amount] : with_count(desired, 1).total()) {
    const Amount free = free_amount(room.allocatable, room.requested, resource);
    count = std::min(count, free.count() / amount.count());
  }
  return count;
}

// `room` counts what is kept of every order, this one's included.
void try_for_all(const DesiredReplicas& desired, Availability& room, AdmittedReplicas& admitted) {
  take_from(room.requested, admitted.kept.total());
  const std::int32_t priority = desired.entry.replica().priority();
  const std::int64_t fit =
      admission_refusal(room, desired.requests, priority) ? 0 : how_many_fit(room, desired);
  // Replicas that run are not given up for only some of their successors.
  const bool has_older = admitted.kept.count() > admitted.accepted;
  if (fit == desired.count() || (fit > admitted.accepted && !has_older)) {
    admitted = {with_count(desired, fit), fit};
  }
  if (fit < desired.count()) {
    Availability after = room;
    add_to(after.requested, with_count(desired, fit).total());
    admitted.refusal = admission_refusal(after, desired.requests, priority)
                           .value_or(fmt::format("the limit is {} replicas", kMostServices));
  }
  add_to(room.requested, admitted.kept.total());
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
    desired.flaw = error.what();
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
                                  const AdmittedByWorkload& before, Availability room,
                                  const Objection& objection) {
  AdmittedByWorkload after;
  std::vector<const DesiredReplicas*> wanting;
  for (const auto& [name, desired] : desired_by_workload) {
    AdmittedReplicas& admitted = after[name];
    const auto objected = desired.flaw.empty() ? objection(desired) : desired.flaw;
    if (const auto old = before.find(name); old != before.end()) {
      const DesiredReplicas& kept = old->second.kept;
      const bool follows = !objected && is_no_larger(desired, kept);
      admitted.kept = with_count(follows ? desired : kept, std::min(desired.count(), kept.count()));
      admitted.accepted = follows ? admitted.kept.count() : 0;
      admitted.may_start = !objection(admitted.kept);
    }
    admitted.refusal = objected.value_or("");
    add_to(room.requested, admitted.kept.total());
    if (!objected && admitted.accepted < desired.count()) wanting.push_back(&desired);
  }
  std::ranges::stable_sort(wanting, std::greater{}, [](const DesiredReplicas* one) {
    return one->entry.replica().priority();
  });
  for (const DesiredReplicas* desired : wanting)
    try_for_all(*desired, room, after.at(desired->entry.replica().workload()));
  return after;
}

}  // namespace allot::agent
