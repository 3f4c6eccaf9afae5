#pragma once

#include <string>

#include "lib/event/event_loop.h"

namespace allot {

// Tells of changes in some folders, through inotify.
class FolderWatch {
 public:
  // `events` are inotify's. `on_change` gets the entry's name, or "" if anything may have changed.
  FolderWatch(EventLoop& loop, std::uint32_t events,
              std::function<void(std::string_view)> on_change);

  // Takes a file too. Returns false if it is not there. Adding one again does no harm.
  bool add(const std::string& folder) const;

 private:
  void drain();

  std::uint32_t events_;
  std::function<void(std::string_view)> on_change_;
  Descriptor inotify_;
  EventSource watch_;
};

}  // namespace allot
