#pragma once

#include "cgroups/cgroup.h"
#include "files/open_file.h"
#include "systemd/event_loop.h"

namespace allot {

// Wakes the loop when a cgroup reaches its MemoryHigh or MemoryMax.
class Tripwire {
 public:
  // `on_trip` returns how long to stay deaf afterwards.
  Tripwire(EventLoop& loop, const Cgroup& cgroup, std::function<Duration()> on_trip);

 private:
  void trip();

  std::function<Duration()> on_trip_;
  OpenFile events_;
  std::optional<DescriptorWatch> watch_;
  Timer deafness_;
};

}  // namespace allot
