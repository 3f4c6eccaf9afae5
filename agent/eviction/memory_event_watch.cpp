#include "agent/eviction/memory_event_watch.h"

#include <sys/epoll.h>

namespace allot::agent {

// Unlike memory.events, memory.events.local does not count workloads that reach their own limits.
MemoryEventWatch::MemoryEventWatch(EventLoop& loop, const cgroups::Cgroup& cgroup,
                                   std::function<Duration()> on_event)
    : on_event_(std::move(on_event)),
      events_(cgroup.file("memory.events.local")),
      resume_timer_(loop, [this] { watch_->set_enabled(true); }) {
  if (events_.read().empty()) return;
  watch_.emplace(loop, events_.descriptor(), EPOLLPRI, [this] { handle_event(); });
}

void MemoryEventWatch::handle_event() {
  watch_->set_enabled(false);
  // Reading the file clears the event. If the cgroup is gone, the watch stays disabled, because its
  // file would signal for ever.
  if (events_.read().empty()) return;
  Duration event_pause = std::chrono::milliseconds{100};
  run_guarded([&] { event_pause = on_event_(); });
  resume_timer_.fire_in(event_pause);
}

}  // namespace allot::agent
