#include "agent/cpu_priority.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <array>

#include "cgroups/machine.h"
#include "cgroups/mounts.h"
#include "lib/files/files.h"

namespace allot::agent {
namespace {

// A PSI trigger: 200 ms of waiting within 2 s. The kernel wants its final NUL.
constexpr std::string_view kTrigger{"some 200000 2000000\0", 20};
constexpr std::chrono::milliseconds kRealTimeLasts = std::chrono::minutes{1};

void set_real_time(pthread_t thread, bool is_on) {
  const sched_param priority{.sched_priority = is_on ? 1 : 0};
  ::pthread_setschedparam(thread, (is_on ? SCHED_RR : SCHED_OTHER) | SCHED_RESET_ON_FORK,
                          &priority);
}

}  // namespace

void take_real_time_priority() { set_real_time(::pthread_self(), true); }

StarvationWatch::StarvationWatch() : stop_(::eventfd(0, EFD_CLOEXEC)) {
  const auto own = cgroups::cgroup_of(read_file("/proc/self/cgroup"), "cpu");
  const std::string path = cgroups::Machine{""}.cgroup(own.value_or("")).file("cpu.pressure");
  pressure_ = Descriptor{::open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  if (!stop_ || !pressure_ || ::write(pressure_.get(), kTrigger.data(), kTrigger.size()) < 0)
    return;
  thread_ = std::jthread{[this, served = ::pthread_self()] { watch(served); }};
  set_real_time(thread_.native_handle(), true);
  set_real_time(::pthread_self(), false);
}

StarvationWatch::~StarvationWatch() { ::eventfd_write(stop_.get(), 1); }

void StarvationWatch::watch(pthread_t served) const {
  std::array<pollfd, 2> files{{{pressure_.get(), POLLPRI, 0}, {stop_.get(), POLLIN, 0}}};
  for (bool is_starved = false; files[1].revents == 0 && (files[0].revents & POLLERR) == 0;) {
    const int timeout = is_starved ? static_cast<int>(kRealTimeLasts.count()) : -1;
    is_starved = ::poll(files.data(), files.size(), timeout) != 0;
    set_real_time(served, is_starved);
  }
}

}  // namespace allot::agent
