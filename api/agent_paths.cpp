#include "api/agent_paths.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "lib/errors/error.h"
#include "lib/files/files.h"

namespace allot::api {
namespace {

// Whoever can open a file can lock it. So the lock that keeps a second agent out is on an
// owner-only file, and the one that others look at is on a file made afresh by each agent.
std::string lock_path(const std::string& run_dir) { return run_dir + "/lock"; }
std::string beacon_path(const std::string& run_dir) { return run_dir + "/running"; }

flock whole_file(short type) {
  flock range{};
  range.l_type = type;
  return range;
}

Descriptor take(const std::string& path) {
  Descriptor file{::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
  if (!file) throw os_failure("cannot write " + path);
  flock range = whole_file(F_WRLCK);
  if (::fcntl(file.get(), F_OFD_SETLK, &range) != 0) {
    throw failure(
        "another allotd is using {}; stop it, or give this one its own --run-dir and "
        "--state-dir",
        parent_of(path));
  }
  return file;
}

std::string absolute_path(const Arguments& arguments, std::string_view flag,
                          const std::string& otherwise) {
  const auto typed = arguments.last(flag);
  if (!typed) return otherwise;
  if (typed->empty()) throw bad_input("--{} is empty; give a folder", flag);
  std::string path = std::filesystem::absolute(*typed).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace

void require_folder(std::string_view flag, const std::string& path) {
  if (!path_exists(path + "/.")) {
    throw bad_input("--{}: there is no folder {}; check the path", flag, quote(path));
  }
}

Flag run_dir_flag() {
  return {"run-dir", kDefaultRunDir, "the folder of the agent's socket and status.json"};
}

AgentPaths read_agent_paths(const Arguments& arguments) {
  AgentPaths paths{
      absolute_path(arguments, "root", ""), absolute_path(arguments, "state-dir", kDefaultStateDir),
      absolute_path(arguments, "run-dir", kDefaultRunDir), arguments.last("within-cgroup")};
  if (!paths.root.empty()) require_folder("root", paths.root);
  return paths;
}

std::string status_file_path(const std::string& run_dir) { return run_dir + "/status.json"; }
std::string socket_path(const std::string& run_dir) { return run_dir + "/allotd.sock"; }

RunDirLock::RunDirLock(const std::string& run_dir) {
  make_folder(run_dir);
  lock_ = take(lock_path(run_dir));
  remove_if_present(beacon_path(run_dir));
  beacon_ = take(beacon_path(run_dir));
  ::fchmod(beacon_.get(), 0644);
}

bool agent_is_running(const std::string& run_dir) {
  const Descriptor beacon{::open(beacon_path(run_dir).c_str(), O_RDONLY | O_CLOEXEC)};
  flock range = whole_file(F_RDLCK);
  return beacon && ::fcntl(beacon.get(), F_OFD_GETLK, &range) == 0 && range.l_type == F_WRLCK;
}

}  // namespace allot::api
