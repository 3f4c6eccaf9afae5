#include "cluster/web/site.h"

#include <future>

#include "api/json.h"
#include "cluster/web/assets.h"
#include "cluster/web/view.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFreshFor = 1s;
constexpr Duration kViewTimeout = 10s;

// Guards against DNS rebinding, in which another site points its own name at the visitor's
// loopback address in order to read this page.
bool is_local_name(std::string_view host) {
  return host.starts_with('[') || host.substr(0, host.find(':')) == "localhost" ||
         host.find_first_not_of("0123456789.:") == std::string_view::npos;
}

}  // namespace

Site::Site(EventLoop& loop, const std::string& address,
           std::function<std::optional<api::FleetView>()> make_view)
    : guard_(loop),
      make_view_(std::move(make_view)),
      is_loopback_(address.starts_with("127.") || address.starts_with("[::1]")),
      server_(address, std::bind_front(&Site::respond, this)) {}

HttpResponse Site::respond(std::string_view path, std::string_view host) {
  if (is_loopback_ && !is_local_name(host)) {
    return {.status = 403, .body = "on loopback, this page answers only to localhost\n"};
  }
  for (const Asset& asset : kAssets) {
    if (path == asset.path) return {200, asset.type, asset.text};
  }
  if (path == "/metrics") return {200, kPrometheusTextType, hub_metrics(view().get())};
  if (path != "/fleet.json") return {.status = 404};
  const View fleet = view();
  return {fleet ? 200 : 503, "application/json; charset=utf-8",
          fleet ? api::to_json_line(*fleet) : "{}"};
}

Site::View Site::view() {
  if (monotonic_now() < fresh_until_) return view_;
  const auto promise = std::make_shared<std::promise<View>>();
  std::future<View> future = promise->get_future();
  guard_.post([this, promise] {
    auto made = make_view_();
    promise->set_value(made ? std::make_shared<api::FleetView>(std::move(*made)) : nullptr);
  });
  const Instant deadline = monotonic_now() + kViewTimeout;
  while (future.wait_for(50ms) == std::future_status::timeout) {
    if (closing_ || monotonic_now() > deadline) throw failure("the hub is busy");
  }
  fresh_until_ = monotonic_now() + kFreshFor;
  return view_ = future.get();
}

}  // namespace allot::cluster
