#include "cli/oom_watch.h"

#include <poll.h>
#include <sys/syscall.h>

#include "cgroups/machine.h"
#include "cgroups/mounts.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"

namespace allot::cli {

OomWatch::OomWatch(pid_t child) : child_(child) {
  const std::string own = read_if_present(fmt::format("/proc/{}/cgroup", child)).value_or("");
  if (const auto path = cgroups::cgroup_of(own, "memory"))
    events_ = OpenFile{cgroups::Machine{""}.cgroup(*path).file("memory.events")};
}

// Reading also clears the event.
bool OomWatch::read_counters() {
  const std::string text = events_.read();
  kills_ = cgroups::keyed_amount(text, "oom_kill").value_or(kills_);
  reached_own_limit_ |= cgroups::keyed_amount(text, "oom") > Amount{};
  return !text.empty();
}

void OomWatch::follow_until_exit() {
  const Descriptor process{static_cast<int>(::syscall(SYS_pidfd_open, child_, 0))};
  std::array<pollfd, 2> files{
      {{process.get(), POLLIN, 0}, {events_.descriptor().get(), POLLPRI, 0}}};
  while (process && read_counters()) {
    saw_the_end_ = files[0].revents != 0;
    if (saw_the_end_ || (::poll(files.data(), files.size(), -1) < 0 && errno != EINTR)) return;
  }
}

}  // namespace allot::cli
