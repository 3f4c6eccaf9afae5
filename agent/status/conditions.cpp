#include "agent/status/conditions.h"

#include <fmt/core.h>

namespace allot::agent {
namespace {

std::optional<ConditionReason> overcommitment(const ConditionInputs& inputs) {
  for (const auto& [amounts, reason, verb] :
       {std::tuple{&inputs.requested, reasons::kRequestsExceedAllocatable, "request"},
        std::tuple{&inputs.needed, reasons::kUsageExceedsAllocatable, "use up to"}}) {
    for (const auto& [name, amount] : *amounts) {
      // An extended resource that the node no longer lists has an allocatable of zero.
      const Amount allocatable =
          amount_of(inputs.allocatable, name, is_extended(name) ? Amount{} : Amount::unlimited());
      if (amount <= allocatable) continue;
      return {{reason,
               fmt::format("workloads {} {} of {}, and {} is allocatable", verb,
                           format_rounded(name, amount), name, format_rounded(name, allocatable))}};
    }
  }
  return std::nullopt;
}

// The figures are rounded up, so that the message does not change with every sample.
std::optional<ConditionReason> reservation_problem(const ReservationUse& use) {
  if (use.used <= use.reserved) return std::nullopt;
  const Amount step = std::max(16_MiB, use.reserved.percent(5).rounded_down_to(16_MiB));
  const Amount missing = (use.used - use.reserved).rounded_up_to(step);
  return {
      {reasons::kReservationTooSmall,
       fmt::format("the kernel and all else outside the workload slice need up to {0} more memory "
                   "than the {1} that is reserved, so workloads may be evicted that far short of "
                   "allocatable; raise systemReserved, or lower allocatable",
                   format_rounded(kMemory, missing), format_rounded(kMemory, use.reserved))}};
}

}  // namespace

void describe_conditions(const ConditionInputs& inputs, const api::NodeStatus& before, WallTime now,
                         api::NodeStatus& status) {
  const auto add = [&](ConditionType type, bool when_healthy,
                       const std::optional<ConditionReason>& problem) {
    api::Condition& condition = *status.add_conditions();
    condition.set_type(std::string(type.name));
    condition.set_status(when_healthy != problem.has_value() ? "True" : "False");
    if (problem) {
      condition.set_reason(std::string(problem->reason.name));
      condition.set_message(problem->message);
    }
    const api::Condition* old = api::find_condition(before, type);
    const bool is_same = old != nullptr && old->status() == condition.status();
    condition.set_last_transition_time(is_same ? old->last_transition_time() : format_time(now));
  };
  add(kReady, true, inputs.not_ready);
  add(kEnforced, true, inputs.not_enforced);
  add(kOvercommitted, false, overcommitment(inputs));
  for (const ConditionType type : {kMemoryPressure, kDiskPressure, kPidPressure}) {
    std::optional<ConditionReason> problem;
    if (inputs.pressures.contains(type))
      problem = {reasons::kThresholdMet, inputs.pressures.at(type)};
    add(type, false, problem);
  }
  add(kSettingsValid, true, inputs.settings_problem);
  if (inputs.evicts) add(kEvictionWorking, true, inputs.eviction_problem);
  if (inputs.reservation)
    add(kReservationSufficient, true, reservation_problem(*inputs.reservation));
  for (const auto& [type, problem] : inputs.links) add(type, true, problem);
}

}  // namespace allot::agent
