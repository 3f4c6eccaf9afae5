#include "cluster/web/site.h"

#include <httplib.h>

#include <future>

#include "api/json.h"
#include "cluster/web/assets.h"
#include "cluster/web/hub_metrics.h"
#include "errors/error.h"
#include "text/words.h"

namespace allot {
namespace {

using namespace std::chrono_literals;
using View = std::shared_ptr<const v1::FleetView>;

constexpr Duration kFreshFor = 1s;
constexpr Duration kLongestLook = 10s;
constexpr int kForbidden = 403;
constexpr int kUnavailable = 503;

// A page elsewhere could otherwise point a name of its own at a visitor's loopback, and read this.
bool is_local_name(std::string_view host) {
  return host.starts_with('[') || host.substr(0, host.find(':')) == "localhost" ||
         host.find_first_not_of("0123456789.:") == std::string_view::npos;
}

}  // namespace

class Site::State {
 public:
  State(EventLoop& loop, const std::string& address,
        std::function<std::optional<v1::FleetView>()> look)
      : mailbox_(loop), look_(std::move(look)) {
    const std::size_t colon = address.rfind(':');
    const std::string host{split(std::string_view(address).substr(0, colon), "[]").at(0)};
    route(host.starts_with("127.") || host == "::1");
    // Not the library's SO_REUSEPORT, with which a second hub would share the port unnoticed.
    server_.set_socket_options([](int socket) {
      const int on = 1;
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    server_.set_payload_max_length(0);
    server_.set_keep_alive_max_count(1);
    if (!server_.bind_to_port(host, std::stoi(address.substr(colon + 1)))) {
      throw failure("--http: cannot listen on {}; is it in use?", address);
    }
    listening_ = std::async(std::launch::async, [this] { server_.listen_after_bind(); });
  }

  ~State() {
    closing_ = true;
    // Stopping does nothing until it has begun to listen.
    do {
      server_.stop();
    } while (listening_.wait_for(10ms) == std::future_status::timeout);
  }

 private:
  void route(bool is_loopback) {
    using Request = const httplib::Request&;
    using Response = httplib::Response&;
    server_.set_default_headers(
        {{"Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Cache-Control", "no-cache"}});
    server_.set_pre_routing_handler([is_loopback](Request request, Response response) {
      if (request.method == "GET" || request.method == "HEAD") {
        if (!is_loopback || is_local_name(request.get_header_value("Host"))) {
          return httplib::Server::HandlerResponse::Unhandled;
        }
      }
      response.status = kForbidden;
      response.set_content("this page is read-only, and on loopback answers only to localhost\n",
                           "text/plain");
      return httplib::Server::HandlerResponse::Handled;
    });
    for (const Asset& asset : kAssets) {
      server_.Get(asset.path, [&asset](Request, Response response) {
        response.set_content(asset.text, asset.type);
      });
    }
    server_.Get("/fleet.json", [this](Request, Response response) {
      const View seen = view();
      if (!seen) response.status = kUnavailable;
      // With a charset the library leaves it uncompressed; its Brotli would take seconds.
      response.set_content(seen ? to_json_line(*seen) : "{}", "application/json; charset=utf-8");
    });
    server_.Get("/metrics", [this](Request, Response response) {
      response.set_content(hub_metrics(view().get()), "text/plain; version=0.0.4; charset=utf-8");
    });
  }

  View view() {
    const std::lock_guard lock{mutex_};
    if (monotonic_now() < fresh_until_) return view_;
    const auto promise = std::make_shared<std::promise<View>>();
    std::future<View> future = promise->get_future();
    mailbox_.post([this, promise] {
      auto seen = look_();
      promise->set_value(seen ? std::make_shared<v1::FleetView>(std::move(*seen)) : nullptr);
    });
    const Instant deadline = monotonic_now() + kLongestLook;
    while (future.wait_for(50ms) == std::future_status::timeout) {
      if (closing_ || monotonic_now() > deadline) throw failure("the hub is busy");
    }
    fresh_until_ = monotonic_now() + kFreshFor;
    return view_ = future.get();
  }

  Mailbox mailbox_;
  std::function<std::optional<v1::FleetView>()> look_;
  std::atomic<bool> closing_ = false;
  std::mutex mutex_;
  View view_;
  Instant fresh_until_;
  httplib::Server server_;
  std::future<void> listening_;
};

Site::Site(EventLoop& loop, const std::string& address,
           std::function<std::optional<v1::FleetView>()> look)
    : state_(std::make_unique<State>(loop, address, std::move(look))) {}

Site::~Site() = default;

}  // namespace allot
