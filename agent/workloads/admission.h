#pragma once

#include <optional>
#include <set>
#include <string>

#include "agent/workloads/workload.h"
#include "systemd/properties.h"

namespace allot {

// The node as admission sees it.
struct Room {
  Resources allocatable{};
  Resources requested{};
  std::set<std::string> pressures{};  // the pressure conditions that hold
};

// What is short and by how much, or nothing if the workload may start.
std::optional<std::string> refusal(const Room& room, const Booking& booking);

// The unit's properties: requests become weight and protection, limits become limits.
Limits unit_limits(const Resources& requests, const Resources& limits);

// Makes the kernel's own choice, should it ever have to kill, the workload most above its request.
int oom_score_adjust(const Booking& booking, Amount allocatable_memory);

}  // namespace allot
