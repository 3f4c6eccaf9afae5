#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "agent/workloads/workload.h"
#include "cgroups/machine.h"
#include "systemd/event_loop.h"
#include "systemd/service_manager.h"
#include "threads/worker.h"

namespace allot {

// The filesystem, and each scratch directory's bytes and inodes, measured together.
struct ScratchUse {
  DiskSpace disk{};
  std::map<std::string, Resources> by_path{};
};

// The scratch directories of `allot run` workloads. The disk is touched only on other threads;
// callbacks run on the loop.
class Scratch {
 public:
  Scratch(EventLoop& loop, std::string root, const std::string& state_dir);

  std::string path_of(const std::string& unit, const std::string& token) const;

  // The directory is safe from sweeps until `let_go`, by when its unit must exist.
  // For a guest, whose ids are not known yet, it holds the folder "tmp", which anyone may write to
  // and only a bind mount can reach.
  void create(const std::string& path, uid_t uid, gid_t gid, bool for_guest, Done done);
  void let_go(const std::string& path);

  // Removes the directories whose units are gone.
  void sweep();

  // Sweeps, then measures. `done` gets nothing if that failed.
  void measure(std::function<void(std::optional<ScratchUse>)> done);

 private:
  void remove_orphans();

  EventLoop& loop_;
  std::string root_;
  std::string folder_;
  std::mutex mutex_;
  std::set<std::string> starting_;  // guarded by mutex_
  Worker maker_;
  Worker walker_;  // apart, since a large tree takes long
};

}  // namespace allot
