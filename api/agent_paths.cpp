#include "api/agent_paths.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "lib/errors/error.h"
#include "lib/files/files.h"

namespace allot::api {
namespace {

// The run directory has two locked files. "lock" keeps a second agent out. Only its owner can open
// it, because anyone who can open a file could lock it and so keep the agent from starting.
// "running" is readable by all, so that any user can test whether an agent holds its lock. Each
// agent creates "running" anew, which discards any lock that another user took on the old one.
std::string lock_path(const std::string& run_dir) { return run_dir + "/lock"; }
std::string running_file_path(const std::string& run_dir) { return run_dir + "/running"; }

flock whole_file(short type) {
  flock range{};
  range.l_type = type;
  return range;
}

// Opens the file, creating it if needed, and locks it until the descriptor is closed.
Descriptor open_and_lock(const std::string& path) {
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
  lock_ = open_and_lock(lock_path(run_dir));
  remove_if_present(running_file_path(run_dir));
  running_file_ = open_and_lock(running_file_path(run_dir));
  ::fchmod(running_file_.get(), 0644);
}

bool agent_is_running(const std::string& run_dir) {
  const Descriptor running_file{::open(running_file_path(run_dir).c_str(), O_RDONLY | O_CLOEXEC)};
  flock range = whole_file(F_RDLCK);
  return running_file && ::fcntl(running_file.get(), F_OFD_GETLK, &range) == 0 &&
         range.l_type == F_WRLCK;
}

}  // namespace allot::api
