#pragma once

#include <optional>

#include "api/page.pb.h"
#include "systemd/event_loop.h"

namespace allot {

// The read-only page and /metrics, on threads of their own.
class Site {
 public:
  // `look` runs on the loop, at most once a second, and gives nothing while the hub does not lead.
  Site(EventLoop& loop, const std::string& address,
       std::function<std::optional<v1::FleetView>()> look);
  ~Site();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace allot
