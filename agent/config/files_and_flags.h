#pragma once

#include "agent/config/settings.h"
#include "api/agent_paths.h"

namespace allot::agent {

// A flag for every setting, and those for the places and the settings files.
std::vector<Flag> settings_flags();

enum class DefaultFiles { kRead, kSkip };
// What the settings file and its drop-ins say, then the flags in the order typed. Naming a file or
// a folder replaces both default places.
Assignments read_files_and_flags(const Arguments& arguments, DefaultFiles defaults);

}  // namespace allot::agent
