#pragma once

#include "agent/config/settings.h"
#include "resources/allocation.h"

namespace allot::agent {

// Adds the count of pods and leaves storage out, as the settings ask.
Capacity adjust_capacity(Capacity capacity, const Settings& settings);

}  // namespace allot::agent
