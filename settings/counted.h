#pragma once

#include "resources/allocation.h"
#include "settings/settings.h"

namespace allot {

// Adds the count of pods and leaves storage out, as the settings ask.
Capacity as_counted(Capacity capacity, const Settings& settings);

}  // namespace allot
