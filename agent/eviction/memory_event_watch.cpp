#include "agent/eviction/memory_event_watch.h"

#include <sys/epoll.h>

namespace allot::agent {

// The local file leaves out workloads that merely press against their own limits.
MemoryEventWatch::MemoryEventWatch(EventLoop& loop, const cgroups::Cgroup& cgroup,
                                   std::function<Duration()> on_trip)
    : on_trip_(std::move(on_trip)),
      events_(cgroup.file("memory.events.local")),
      deafness_(loop, [this] { watch_->set_enabled(true); }) {
  if (events_.read().empty()) return;
  watch_.emplace(loop, events_.descriptor(), EPOLLPRI, [this] { trip(); });
}

void MemoryEventWatch::trip() {
  watch_->set_enabled(false);
  // Reading is what clears the event. The file of a cgroup that is gone would signal for ever.
  if (events_.read().empty()) return;
  Duration event_pause = std::chrono::milliseconds{100};
  run_guarded([&] { event_pause = on_trip_(); });
  deafness_.fire_in(event_pause);
}

}  // namespace allot::agent
