#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/workloads/workload.h"

// A booking lives in its unit's Description=, so it begins and ends with the unit, whatever
// becomes of allotd.
namespace allot::agent {

// Refuses limits that are below the requests, or that nothing could enforce.
Requests make_requests(Resources requests, const Resources& limits, std::int32_t priority);

// "allot run: requests=cpu=1,memory=1Gi priority=0 token=abc12345"
std::string describe_requests(const Requests& declared);

// The booking of a unit that `allot run` started, for as long as systemd knows the unit.
std::optional<Requests> read_requests(const std::string& root, std::string_view unit);

// The unit for a workload of this name, of type "service" or "scope". Refuses an unsafe name.
std::string run_unit(std::string_view name, std::string_view type);

// "web" for allot-run-web.service; any other unit is its own name.
std::string workload_name(std::string_view unit);

}  // namespace allot::agent
