#pragma once

#include <optional>
#include <string>
#include <vector>

#include "settings/command_line.h"
#include "settings/settings.h"

namespace allot {

inline constexpr const char* kDefaultRunDir = "/run/allot";
inline constexpr const char* kDefaultStateDir = "/var/lib/allot";
inline constexpr const char* kDefaultHubDir = "/var/lib/allot-hub";

// Where an agent looks and keeps its things. Only flags set these, and a reload keeps them.
struct Places {
  std::string root;  // "" for the real machine
  std::string state_dir = kDefaultStateDir;
  std::string run_dir = kDefaultRunDir;
  std::optional<std::string> within_cgroup;
};

// A flag for every setting, and those for the places and the settings files.
std::vector<Flag> settings_flags();
Flag run_dir_flag();

Places read_places(const Arguments& arguments);

enum class DefaultFiles { kRead, kSkip };
// What the settings file and its drop-ins say, then the flags in the order typed. Naming a file or
// a folder replaces both default places.
Assignments read_files_and_flags(const Arguments& arguments, DefaultFiles defaults);

}  // namespace allot
