#pragma once

#include <string>

#include "agent/enforcement/slice_limits.h"

namespace allot::agent {

// The last limits, one file a slice, from which the generator makes drop-ins at boot and at each
// daemon-reload. systemd never reads these files, so changing one needs no daemon-reload. They are
// under /etc because generators run before /var is mounted.
class BootLimits {
 public:
  // Each file names the state directory of its agent, and no other agent touches it.
  BootLimits(const std::string& root, const std::string& state_dir);

  SliceLimits load() const;
  // Replaces all of this agent's files. Waits for the disk.
  void save(const SliceLimits& limits) const;

 private:
  std::string folder_;
  std::string header_;
};

}  // namespace allot::agent
