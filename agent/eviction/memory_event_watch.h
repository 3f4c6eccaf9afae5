#pragma once

#include "cgroups/cgroup.h"
#include "lib/event/event_loop.h"
#include "lib/files/open_file.h"

namespace allot::agent {

// Wakes the loop when a cgroup reaches its MemoryHigh or MemoryMax.
class MemoryEventWatch {
 public:
  // `on_trip` returns how long to stay deaf afterwards.
  MemoryEventWatch(EventLoop& loop, const cgroups::Cgroup& cgroup,
                   std::function<Duration()> on_trip);

 private:
  void trip();

  std::function<Duration()> on_trip_;
  OpenFile events_;
  std::optional<EventSource> watch_;
  Timer deafness_;
};

}  // namespace allot::agent
