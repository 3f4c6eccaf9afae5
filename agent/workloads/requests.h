#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/workloads/workload.h"

// A workload's requests are stored in its unit's Description=. So they last exactly as long as the
// unit, even if allotd restarts.
namespace allot::agent {

// Drops requests of zero. Throws if a limit is below its request, or cannot be enforced.
Requests make_requests(Resources requests, const Resources& limits, std::int32_t priority);

// The text for Description=, such as
// "allot run: requests=cpu=1,memory=1Gi priority=0 token=abc12345".
std::string describe_requests(const Requests& declared);

// Reads the requests from the transient unit file. Returns nothing if allot did not start the unit,
// or if systemd has removed it.
std::optional<Requests> read_requests(const std::string& root, std::string_view unit);

// The name of a workload's unit: allot-run-NAME.TYPE, where `type` is "service" or "scope". Throws
// for an invalid workload name.
std::string run_unit(std::string_view name, std::string_view type);

// The workload's name within a name from `run_unit`, such as "web" for allot-run-web.service. Any
// other unit name is returned unchanged.
std::string workload_name(std::string_view unit);

}  // namespace allot::agent
