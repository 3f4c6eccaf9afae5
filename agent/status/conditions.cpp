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

// The eviction limit rests a tenth above the workloads' peak. So once they fit within allocatable,
// the shrink counts as done, although the limit may still be up to a tenth above allocatable.
std::optional<ConditionReason> shrinking(const ConditionInputs& inputs) {
  const Amount goal = amount_of(inputs.allocatable, kMemory);
  const Amount most = std::max(goal, kLeastMemory);
  const bool fits =
      amount_of(inputs.needed, kMemory) <= most && amount_of(inputs.requested, kMemory) <= most;
  const auto& limit = inputs.eviction_limit;
  if (!limit || (fits && *limit <= most.percent(110) + 1_MiB)) return std::nullopt;
  return {
      {reasons::kShrinking,
       fmt::format("the eviction limit for memory is at {}, and falls to {} as the work lets it",
                   format_rounded(kMemory, *limit), format_rounded(kMemory, goal))}};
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
  add(kEnforced, true, inputs.not_enforced ? inputs.not_enforced : shrinking(inputs));
  add(kOvercommitted, false, overcommitment(inputs));
  for (const ConditionType type : {kMemoryPressure, kDiskPressure, kPidPressure}) {
    std::optional<ConditionReason> problem;
    if (inputs.pressures.contains(type))
      problem = {reasons::kThresholdMet, inputs.pressures.at(type)};
    add(type, false, problem);
  }
  add(kSettingsValid, true, inputs.settings_problem);
  for (const auto& [type, problem] : inputs.links) add(type, true, problem);
}

}  // namespace allot::agent
