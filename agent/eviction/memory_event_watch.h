#pragma once

#include "cgroups/cgroup.h"
#include "lib/event/event_loop.h"
#include "lib/files/open_file.h"

namespace allot::agent {

// Calls a function on the event loop when a cgroup reaches its MemoryHigh or MemoryMax.
class MemoryEventWatch {
 public:
  // `on_event` returns how long to ignore further events.
  MemoryEventWatch(EventLoop& loop, const cgroups::Cgroup& cgroup,
                   std::function<Duration()> on_event);

 private:
  void handle_event();

  std::function<Duration()> on_event_;
  OpenFile events_;
  std::optional<EventSource> watch_;
  Timer resume_timer_;
};

}  // namespace allot::agent
