#include "api/fields.h"

#include "errors/error.h"

namespace allot {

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

const api::Condition* find_condition(const api::NodeStatus& status, std::string_view type) {
  for (const api::Condition& condition : status.conditions()) {
    if (condition.type() == type) return &condition;
  }
  return nullptr;
}

bool holds(const api::NodeStatus& status, std::string_view condition) {
  const api::Condition* found = find_condition(status, condition);
  return found != nullptr && found->status() == "True";
}

bool is_ready(const api::NodeStatus& status) {
  return find_condition(status, "Ready") == nullptr || holds(status, "Ready");
}

std::vector<std::string> troubles_of(const api::NodeStatus& status) {
  std::vector<std::string> troubles{"Overcommitted", "MemoryPressure", "DiskPressure",
                                    "PIDPressure"};
  std::erase_if(troubles, [&](const std::string& type) { return !holds(status, type); });
  return troubles;
}

void mark_not_ready(api::NodeStatus& status, const std::string& reason, const std::string& message,
                    WallTime since) {
  auto& conditions = *status.mutable_conditions();
  const auto found = std::find_if(conditions.begin(), conditions.end(),
                                  [](const api::Condition& one) { return one.type() == "Ready"; });
  api::Condition& ready = found == conditions.end() ? *conditions.Add() : *found;
  if (ready.status() == "False") return;
  ready.set_type("Ready");
  ready.set_status("False");
  ready.set_reason(reason);
  ready.set_message(message);
  ready.set_last_transition_time(format_time(since));
}

}  // namespace allot
