#pragma once

#include <map>
#include <string>

#include "agent/config/settings.h"
#include "agent/workloads/workload.h"

namespace allot::agent {

inline constexpr const char* kSystemCgroup = "/system.slice";

// The least MemoryMin that system.slice gets. It equals MemoryMin= in allotd.service, because the
// kernel protects a service's memory only up to the protection of its slice.
inline constexpr Amount kAgentMemoryMin = 32_MiB;

// Properties by the unit's cgroup.
using SliceLimits = std::map<std::string, Limits>;

// The unit properties that enforce a breakdown. They are the goal: while the workloads use more,
// plan_enforcement lowers the limits towards it in steps. It also fits system.slice's protection
// to what the system uses. `system_weight` is system.slice's CPU
// weight, which allot leaves alone and scales the other weights to.
SliceLimits goal_limits(const Settings& settings, const Breakdown& breakdown, Amount system_weight);

}  // namespace allot::agent
