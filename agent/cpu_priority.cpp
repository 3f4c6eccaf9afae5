#include "agent/cpu_priority.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>

#include "cgroups/machine.h"
#include "cgroups/mounts.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::agent {
namespace {

// A PSI trigger: 200 ms of waiting within 2 s. The kernel wants its final NUL.
constexpr std::string_view kTrigger{"some 200000 2000000\0", 20};
constexpr std::chrono::milliseconds kRealTimeLasts = std::chrono::minutes{1};

void set_real_time(pid_t thread, bool is_on) {
  const sched_param priority{.sched_priority = is_on ? 1 : 0};
  ::sched_setscheduler(thread, is_on ? SCHED_RR : SCHED_OTHER, &priority);
}

}  // namespace

void take_real_time_priority() { set_real_time(::gettid(), true); }

StarvationWatch::StarvationWatch()
    : stop_(::eventfd(0, EFD_CLOEXEC)), threads_(::opendir("/proc/self/task"), &::closedir) {
  const auto own = cgroups::cgroup_of(read_file("/proc/self/cgroup"), "cpu");
  const std::string path = cgroups::Machine{""}.cgroup(own.value_or("")).file("cpu.pressure");
  pressure_ = Descriptor{::open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  if (!stop_ || !threads_ || !pressure_ ||
      ::write(pressure_.get(), kTrigger.data(), kTrigger.size()) < 0)
    return;
  thread_ = std::jthread{[this] { watch(); }};
}

StarvationWatch::~StarvationWatch() { ::eventfd_write(stop_.get(), 1); }

void StarvationWatch::watch() const {
  take_real_time_priority();
  set_other_threads(false);
  std::array<pollfd, 2> files{{{pressure_.get(), POLLPRI, 0}, {stop_.get(), POLLIN, 0}}};
  for (bool is_starved = false; files[1].revents == 0 && (files[0].revents & POLLERR) == 0;) {
    const int timeout = is_starved ? static_cast<int>(kRealTimeLasts.count()) : -1;
    is_starved = ::poll(files.data(), files.size(), timeout) != 0;
    set_other_threads(is_starved);
  }
}

// It allocates nothing, because a starved thread may hold the allocator's lock.
void StarvationWatch::set_other_threads(bool is_real_time) const {
  ::rewinddir(threads_.get());
  while (const dirent* entry = ::readdir(threads_.get())) {
    const auto thread = to_number<pid_t>(entry->d_name);
    if (thread && *thread != ::gettid()) set_real_time(*thread, is_real_time);
  }
}

}  // namespace allot::agent
