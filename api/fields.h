#pragma once

#include "api/node_status.pb.h"
#include "lib/text/duration.h"
#include "resources/conditions.h"
#include "resources/resource.h"

// Reads and writes the fields of the API's messages: quantities, times, labels and conditions.
namespace allot::api {

// The generated messages are in the package allot.v1.
using namespace v1;

using Labels = std::map<std::string, std::string>;
using Quantities = google::protobuf::Map<std::string, std::string>;

Quantities to_quantities(const Resources& resources);
// Refuses a bad name or amount.
Resources from_quantities(const Quantities& quantities);

// Copies a protobuf map, whose order is unspecified, into one that is sorted by key.
template <typename Value>
std::map<std::string, Value> sorted(const google::protobuf::Map<std::string, Value>& map) {
  return {map.begin(), map.end()};
}

// Whether `labels` has every name and value that is in `selector`.
bool matches(const Labels& selector, const Labels& labels);

// Null if the status has no such condition.
const Condition* find_condition(const NodeStatus& status, ConditionType type);
bool is_true(const NodeStatus& status, ConditionType type);
// The reason that a condition gives. It has an empty name if the condition is healthy or absent.
Reason reason_of(const NodeStatus& status, ConditionType type);
// A status without a Ready condition counts as ready.
bool is_ready(const NodeStatus& status);
// The names of those among Overcommitted and the pressure conditions that are true.
std::vector<std::string> problem_conditions(const NodeStatus& status);
// Sets the Ready condition to False. If that is because the agent is not heard from, Enforced and
// EvictionWorking become Unknown. A condition that is False already is kept as it is.
void mark_not_ready(NodeStatus& status, const ConditionReason& why, WallTime since);

// The values of Event.type.
inline constexpr const char* kEvicted = "Evicted";
inline constexpr const char* kWouldEvict = "WouldEvict";
inline constexpr const char* kShortage = "Shortage";

}  // namespace allot::api
