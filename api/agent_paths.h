#pragma once

#include "lib/command_line/arguments.h"
#include "lib/files/descriptor.h"

namespace allot::api {

inline constexpr const char* kDefaultRunDir = "/run/allot";
inline constexpr const char* kDefaultStateDir = "/var/lib/allot";
inline constexpr const char* kDefaultHubDir = "/var/lib/allot-hub";

// Where an agent reads the machine and keeps its files. Only flags set these; a reload keeps them.
struct AgentPaths {
  // The folder under which /proc and /sys are read, or "" for the real machine.
  std::string root;
  std::string state_dir = kDefaultStateDir;
  std::string run_dir = kDefaultRunDir;
  std::optional<std::string> within_cgroup{};
};

Flag run_dir_flag();
AgentPaths read_agent_paths(const Arguments& arguments);
// Refuses a path, given with `flag`, that is not a folder.
void require_folder(std::string_view flag, const std::string& path);

std::string socket_path(const std::string& run_dir);
std::string status_file_path(const std::string& run_dir);

// Makes this process the one agent of a run directory, for as long as the object lives.
class RunDirLock {
 public:
  explicit RunDirLock(const std::string& run_dir);

 private:
  Descriptor lock_;
  Descriptor running_file_;
};

// Whether an agent holds the lock of this run directory. It needs no privileges.
bool agent_is_running(const std::string& run_dir);

}  // namespace allot::api
