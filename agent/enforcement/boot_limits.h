#pragma once

#include <string>

#include "agent/enforcement/slice_limits.h"

namespace allot::agent {

// Stores the limits in force, in one file for each slice, so that they apply after a reboot before
// allotd starts. allot's systemd generator turns the files into drop-ins at boot and at each
// daemon-reload. systemd does not read them itself, so changing one needs no daemon-reload. They
// are under /etc because generators run before /var is mounted.
class BootLimits {
 public:
  // Each file's header names the state directory of the agent that wrote it. An agent loads and
  // removes only its own files.
  BootLimits(const std::string& root, const std::string& state_dir);

  SliceLimits load() const;
  // Replaces all of this agent's files. It blocks until they are on disk.
  void save(const SliceLimits& limits) const;

 private:
  std::string folder_;
  std::string header_;
};

}  // namespace allot::agent
