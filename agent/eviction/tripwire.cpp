#include "agent/eviction/tripwire.h"

#include <sys/epoll.h>

namespace allot {

// The local file leaves out workloads that merely press against their own limits.
Tripwire::Tripwire(EventLoop& loop, const Cgroup& cgroup, std::function<Duration()> on_trip)
    : on_trip_(std::move(on_trip)),
      events_(cgroup.file("memory.events.local")),
      deafness_(loop, [this] { watch_->listen(true); }) {
  if (events_.read().empty()) return;
  watch_.emplace(loop, events_.descriptor(), EPOLLPRI, [this] { trip(); });
}

void Tripwire::trip() {
  watch_->listen(false);
  // Reading is what clears the event. The file of a cgroup that is gone would signal for ever.
  if (events_.read().empty()) return;
  Duration hush = std::chrono::milliseconds{100};
  run_guarded([&] { hush = on_trip_(); });
  deafness_.fire_in(hush);
}

}  // namespace allot
