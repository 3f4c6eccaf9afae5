#pragma once

#include "settings/sources.h"

// What is done to an agent's limits while that agent is not running.
namespace allot {

// So that the slice does not stall at a tripwire that nobody watches.
void lift_tripwires(const Places& places);

// Restores every property that the agent set, and drops its overrides. No workload stops.
// Returns the units that were released.
std::vector<std::string> release_everything(const Places& places);

}  // namespace allot
