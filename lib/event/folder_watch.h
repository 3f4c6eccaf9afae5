#pragma once

#include <string>

#include "lib/event/event_loop.h"

namespace allot {

// Watches folders with inotify, and runs a callback on the event loop for each change.
class FolderWatch {
 public:
  // `events` are inotify's. `on_change` gets the entry's name, or "" if anything may have changed.
  FolderWatch(EventLoop& loop, std::uint32_t events,
              std::function<void(std::string_view)> on_change);

  // Starts to watch a folder or a file. Returns false if it cannot, as when the path does not
  // exist. Adding a path twice does no harm.
  bool add(const std::string& folder) const;

 private:
  void drain();

  std::uint32_t events_;
  std::function<void(std::string_view)> on_change_;
  Descriptor inotify_;
  EventSource watch_;
};

}  // namespace allot
