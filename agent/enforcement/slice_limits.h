#pragma once

#include <map>
#include <string>

#include "resources/allocation.h"
#include "settings/settings.h"
#include "systemd/properties.h"

namespace allot {

inline constexpr const char* kSystemCgroup = "/system.slice";

// Matches MemoryMin= in allotd.service, which counts only if system.slice has as much.
inline constexpr Amount kAgentMemoryMin = 32_MiB;

// Properties by the unit's cgroup.
using SliceLimits = std::map<std::string, Limits>;

// The properties that hold workloads to an allocation, once they fit within it.
// `system_weight` is system.slice's CPU weight, which stays as it is.
SliceLimits plan_limits(const Settings& settings, const Allocation& allocation,
                        Amount system_weight);

}  // namespace allot
