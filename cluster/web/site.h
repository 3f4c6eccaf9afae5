#pragma once

#include <atomic>

#include "api/fields.h"
#include "api/page.pb.h"
#include "lib/event/event_loop.h"
#include "lib/http/server.h"

namespace allot::cluster {

// Serves the read-only page and /metrics.
class Site {
 public:
  // `make_view` runs on the event loop, at most once a second. It returns nothing on a hub that
  // does not lead.
  Site(EventLoop& loop, const std::string& address,
       std::function<std::optional<api::FleetView>()> make_view);
  ~Site() { closing_ = true; }

 private:
  using View = std::shared_ptr<const api::FleetView>;

  // These two run on the HTTP server's thread, and only they use `view_` and `fresh_until_`.
  HttpResponse respond(std::string_view path, std::string_view host);
  View view();

  CallbackGuard guard_;
  std::function<std::optional<api::FleetView>()> make_view_;
  bool is_loopback_;
  std::atomic<bool> closing_ = false;
  View view_;
  Instant fresh_until_;
  HttpServer server_;
};

}  // namespace allot::cluster
