#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "api/node_status.pb.h"
#include "resources/resource.h"
#include "text/duration.h"

// Between the API's text fields and allot's types.
namespace allot {

namespace api = ::allot::v1;

using Labels = std::map<std::string, std::string>;
using Quantities = google::protobuf::Map<std::string, std::string>;

Quantities to_quantities(const Resources& resources);
// Refuses a bad name or amount.
Resources from_quantities(const Quantities& quantities);

// protobuf's maps have no order.
template <typename Value>
std::map<std::string, Value> sorted(const google::protobuf::Map<std::string, Value>& map) {
  return {map.begin(), map.end()};
}

// Whether the labels have every pair of the selector's.
bool matches(const Labels& selector, const Labels& labels);

const api::Condition* find_condition(const api::NodeStatus& status, std::string_view type);
bool holds(const api::NodeStatus& status, std::string_view condition);
// Unless its Ready condition says otherwise.
bool is_ready(const api::NodeStatus& status);
// Overcommitted and the pressure conditions, as far as they hold.
std::vector<std::string> troubles_of(const api::NodeStatus& status);
// For a report whose node no longer stands behind it. An earlier reason stays.
void mark_not_ready(api::NodeStatus& status, const std::string& reason, const std::string& message,
                    WallTime since);

}  // namespace allot
