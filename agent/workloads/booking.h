#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/workloads/workload.h"

// A booking lives in its unit's Description=, so it begins and ends with the unit, whatever
// becomes of allotd.
namespace allot {

// Refuses limits that are below the requests, or that nothing could enforce.
Booking make_booking(Resources requests, const Resources& limits, std::int32_t priority);

// "allot run: requests=cpu=1,memory=1Gi priority=0 token=abc12345"
std::string describe_booking(const Booking& booking);

// The booking of a unit that `allot run` started, for as long as systemd knows the unit.
std::optional<Booking> read_booking(const std::string& root, std::string_view unit);

// Refuses a name that is not safe in a unit's name or a path.
void check_workload_name(std::string_view name);
std::string run_unit(std::string_view name, std::string_view type);

// "web" for allot-run-web.service; any other unit is its own name.
std::string workload_name(std::string_view unit);

}  // namespace allot
