#pragma once

#include <map>
#include <string>

#include "agent/config/settings.h"
#include "agent/workloads/workload.h"
#include "resources/allocation.h"

namespace allot::agent {

inline constexpr const char* kSystemCgroup = "/system.slice";

// Matches MemoryMin= in allotd.service, which counts only if system.slice has as much.
inline constexpr Amount kAgentMemoryMin = 32_MiB;

// Properties by the unit's cgroup.
using SliceLimits = std::map<std::string, Limits>;

// The properties that hold workloads to an allocation, once they fit within it.
// `system_weight` is system.slice's CPU weight, which stays as it is.
SliceLimits goal_limits(const Settings& settings, const Allocation& allocation,
                        Amount system_weight);

}  // namespace allot::agent
