#pragma once

#include "agent/config/settings.h"
#include "api/agent_paths.h"

namespace allot::agent {

// A flag for every setting, and the flags that name the config files and the agent's directories.
std::vector<Flag> settings_flags();

// The settings that the flags give, in the order typed.
Assignments read_flags(const Arguments& arguments);

enum class DefaultFiles { kRead, kSkip };
// Reads the config file, then its drop-ins, then the flags in the order typed. If --config or
// --config-dir is given, neither default location is read.
Assignments read_files_and_flags(const Arguments& arguments, DefaultFiles defaults);

}  // namespace allot::agent
