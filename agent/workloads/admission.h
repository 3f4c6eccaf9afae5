#pragma once

#include <optional>
#include <set>
#include <string>

#include "agent/workloads/workload.h"
#include "errors/error.h"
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

// Whether it would be refused even if nothing else were booked.
bool is_barred(const Room& room, const Booking& booking);

// The resources that others would have to give up for it to start. None if that would not help.
std::set<std::string> short_resources(const Room& room, const Booking& booking);

// A refusal, with those resources.
struct NoRoom : Error {
  NoRoom(const std::string& message, std::set<std::string> names)
      : Error(Fault::kNoRoom, message), short_of(std::move(names)) {}
  std::set<std::string> short_of;
};

// The unit's properties: requests become weight and protection, limits become limits.
Limits unit_limits(const Resources& requests, const Resources& limits);

// Makes the kernel's own choice, should it ever have to kill, the workload most above its request.
int oom_score_adjust(const Booking& booking, Amount allocatable_memory);

}  // namespace allot
