#pragma once

#include <optional>

#include "api/fields.h"

namespace allot::agent {

// The problem, if any, of each reporter, outer agent or hub that is set up, by its condition. The
// status file has an entry only while it has a problem.
using LinkProblems = std::map<ConditionType, std::optional<ConditionReason>>;

// The memory that is kept from the workloads, and how much everything else uses.
struct ReservationUse {
  Amount reserved;
  Amount used;
};

// All that the conditions are made from.
struct ConditionInputs {
  std::optional<ConditionReason> not_ready{};
  std::optional<ConditionReason> not_enforced{};
  std::optional<ConditionReason> settings_problem{};
  std::map<ConditionType, std::string> pressures{};  // those that are true, with their messages
  LinkProblems links{};
  Resources allocatable{};
  Resources requested{};
  Resources needed{};   // what the running work uses; for memory, at its recent peak
  bool evicts = false;  // whether this agent evicts at all
  std::optional<ConditionReason> eviction_problem{};
  std::optional<ReservationUse> reservation{};  // nothing if there is no workload slice to measure
};

// Adds the conditions to `status`. Each keeps its transition time from `before`, the previous
// NodeStatus, unless it has changed between true and false.
void describe_conditions(const ConditionInputs& inputs, const api::NodeStatus& before, WallTime now,
                         api::NodeStatus& status);

}  // namespace allot::agent
