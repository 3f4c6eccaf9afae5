#include "lib/event/folder_watch.h"

#include <sys/epoll.h>
#include <sys/inotify.h>

#include <array>

#include "lib/errors/error.h"

namespace allot {
namespace {

Descriptor new_inotify() {
  Descriptor inotify{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  if (!inotify) throw os_failure("cannot use inotify; raise fs.inotify.max_user_instances");
  return inotify;
}

}  // namespace

FolderWatch::FolderWatch(EventLoop& loop, std::uint32_t events,
                         std::function<void(std::string_view)> on_change)
    : events_(events),
      on_change_(std::move(on_change)),
      inotify_(new_inotify()),
      watch_(loop, inotify_, EPOLLIN, [this] { drain(); }) {}

bool FolderWatch::add(const std::string& folder) const {
  return ::inotify_add_watch(inotify_.get(), folder.c_str(), events_) >= 0;
}

void FolderWatch::drain() {
  alignas(inotify_event) std::array<char, 4096> buffer;
  const ssize_t got = ::read(inotify_.get(), buffer.data(), buffer.size());
  for (ssize_t at = 0; at < got;) {
    const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + at);
    on_change_(event->len > 0 ? event->name : "");
    at += static_cast<ssize_t>(sizeof *event + event->len);
  }
}

}  // namespace allot
