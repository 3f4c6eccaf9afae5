#pragma once

#include <set>

#include "agent/workloads/workload.h"
#include "cgroups/machine.h"
#include "lib/event/event_loop.h"

namespace allot::agent {

// The filesystem's space, and each scratch directory's bytes and inodes, measured together.
struct ScratchUsage {
  cgroups::DiskSpace disk{};
  std::map<std::string, Resources> by_path{};
};

// The scratch directories of launched workloads. The disk is touched only on other threads, and
// callbacks run on the event loop.
class ScratchDirectories {
 public:
  ScratchDirectories(EventLoop& loop, cgroups::Machine machine, const std::string& state_dir)
      : machine_(std::move(machine)),
        folder_(state_dir + "/scratch"),
        maker_(loop),
        walker_(loop) {}

  std::string path_of(const std::string& unit, const std::string& token) const;

  // Creates a directory. It has no unit yet, so `sweep` skips it until `allow_removal` is called. A
  // sandboxed service has no uid before it starts. Its directory gets a subfolder, "tmp", that
  // anyone may write to and that only the service's bind mount can reach.
  void create(const std::string& path, uid_t uid, gid_t gid, bool is_sandboxed, Done done);
  void allow_removal(const std::string& path);

  // Removes the directories whose units are gone.
  void sweep() {
    walker_.run([this] { remove_orphans(); }, nullptr, "sweep");
  }
  // Sweeps, and then measures.
  void measure(const std::function<void(const Outcome&, const ScratchUsage&)>& done);

 private:
  void remove_orphans();
  ScratchUsage walk();

  cgroups::Machine machine_;
  std::string folder_;
  std::mutex mutex_;  // guards starting_
  std::set<std::string> starting_;
  BackgroundThread maker_;
  BackgroundThread walker_;  // separate, so that walking a large tree does not delay a start
};

}  // namespace allot::agent
