#include "api/fields.h"

namespace allot::api {

Quantities to_quantities(const Resources& resources) {
  Quantities quantities;
  for (const auto& [name, amount] : resources) quantities[name] = format_amount(name, amount);
  return quantities;
}

Resources from_quantities(const Quantities& quantities) {
  Resources resources;
  for (const auto& [typed, text] : quantities) {
    const std::string name = parse_resource_name(typed);
    resources[name] = parse_amount(name, text);
  }
  return resources;
}

bool matches(const Labels& selector, const Labels& labels) {
  return std::ranges::includes(labels, selector);
}

const Condition* find_condition(const NodeStatus& status, ConditionType type) {
  for (const Condition& condition : status.conditions()) {
    if (ConditionType{condition.type()} == type) return &condition;
  }
  return nullptr;
}

bool is_true(const NodeStatus& status, ConditionType type) {
  const Condition* found = find_condition(status, type);
  return found != nullptr && found->status() == "True";
}

Reason reason_of(const NodeStatus& status, ConditionType type) {
  const Condition* found = find_condition(status, type);
  return found == nullptr ? Reason{} : Reason{found->reason()};
}

bool is_ready(const NodeStatus& status) {
  return find_condition(status, kReady) == nullptr || is_true(status, kReady);
}

std::vector<std::string> problem_conditions(const NodeStatus& status) {
  std::vector<std::string> names;
  for (const ConditionType type : {kOvercommitted, kMemoryPressure, kDiskPressure, kPidPressure}) {
    if (is_true(status, type)) names.emplace_back(type.name);
  }
  return names;
}

void mark_not_ready(NodeStatus& status, const ConditionReason& why, WallTime since) {
  if (find_condition(status, kReady) == nullptr)
    status.add_conditions()->set_type(std::string(kReady.name));
  const bool is_agent_gone = why.reason != reasons::kJoining;
  for (Condition& condition : *status.mutable_conditions()) {
    const ConditionType type{condition.type()};
    const bool is_outdated = is_agent_gone && (type == kEnforced || type == kEvictionWorking);
    if ((type != kReady && !is_outdated) || condition.status() == "False") continue;
    condition.set_status(is_outdated ? "Unknown" : "False");
    condition.set_reason(std::string(why.reason.name));
    condition.set_message(why.message);
    condition.set_last_transition_time(format_time(since));
  }
}

}  // namespace allot::api
