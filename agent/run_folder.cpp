#include "agent/run_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "errors/error.h"
#include "files/files.h"

namespace allot {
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

}  // namespace

std::string socket_path(const std::string& run_dir) { return run_dir + "/allotd.sock"; }

RunFolderClaim::RunFolderClaim(const std::string& run_dir) {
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

}  // namespace allot
