#include "agent/hub_client/hub_connection.h"

#include "api/json.h"
#include "lib/event/backoff.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// Keeps the node well below the rate at which the hub reads reports.
constexpr Duration kBetweenReports = 60ms;
constexpr Backoff kRetry{250ms, 3s, Backoff::Growth::kLinear};
constexpr Duration kAfterRefusal = 30s;
constexpr Duration kLongestJitter = 5min;
constexpr Duration kShortestHeartbeat = 100ms;

}  // namespace

HubConnection::HubConnection(EventLoop& loop, api::HubDialer& dialer, std::vector<std::string> hubs,
                             TlsIdentity identity,
                             std::function<void(const api::HubMessage&)> on_message,
                             Action on_change)
    : clock_(loop.clock()),
      dialer_(dialer),
      hubs_(std::move(hubs)),
      identity_(std::move(identity)),
      on_message_(std::move(on_message)),
      on_change_(std::move(on_change)),
      dial_timer_(loop, [this] { dial(); }),
      send_timer_(loop, [this] { send_next(); }),
      problem_(failure("dialling {}", hubs_.at(0))) {}

Duration HubConnection::random_up_to(Duration most) {
  return Duration{std::uniform_int_distribution<Duration::rep>{0, most.count()}(random_)};
}

void HubConnection::report(api::NodeReport report) {
  std::string bytes = api::canonical_bytes(report);
  if (bytes == bytes_) return;
  if (bytes_.empty()) dial_timer_.fire_in({});
  bytes_ = std::move(bytes);
  const bool acknowledges = report.status().bundle().serial() != report_.status().bundle().serial();
  report_ = report;
  is_unsent_ = true;
  report.mutable_status()->clear_usage();
  report.mutable_status()->clear_idle();
  std::string without_usage = api::canonical_bytes(report);
  if (std::exchange(bytes_without_usage_, without_usage) != without_usage && stream_) {
    const Duration delay = acknowledges ? Duration{} : sent_at_ + kBetweenReports - clock_.now();
    send_timer_.fire_within(std::max(delay, Duration{}));
  }
}

void HubConnection::report_conditions(const api::NodeStatus& status) {
  api::NodeReport last = report_;
  *last.mutable_status()->mutable_conditions() = status.conditions();
  report(std::move(last));
}

// Sends the latest report if it is unsent, and otherwise an empty one as a heartbeat.
void HubConnection::send_next() {
  if (!stream_) return;
  send_timer_.fire_in(heartbeat_);
  sent_at_ = clock_.now();
  if (std::exchange(is_unsent_, false)) {
    stream_->send(report_);
  } else if (!stream_->is_sending()) {
    stream_->send(api::NodeReport{});
  }
}

void HubConnection::dial() {
  std::string address = std::exchange(named_leader_, "");
  if (address.empty()) address = hubs_[next_hub_++ % hubs_.size()];
  stream_ =
      dialer_.dial({address, identity_}, std::bind_front(&HubConnection::handle_message, this),
                   std::bind_front(&HubConnection::handle_stream_end, this));
  is_unsent_ = true;
  send_next();
}

void HubConnection::handle_message(const api::HubMessage& message) {
  if (!message.deleted()) {
    failures_ = 0;
    heartbeat_ = std::max<Duration>(1ms * message.heartbeat_milliseconds(), kShortestHeartbeat);
    redial_jitter_ = std::min<Duration>(1ms * message.spread_milliseconds(), kLongestJitter);
    send_timer_.fire_within(heartbeat_);
    set_problem(std::nullopt);
  }
  on_message_(message);
}

void HubConnection::handle_stream_end(const api::StreamEnd& ending) {
  stream_.reset();
  Duration wait = kRetry.first;
  // With several hubs, only every other redirect is obeyed. Otherwise two hubs that each name the
  // other as leader would keep the node from trying the rest.
  if (++failures_ % 2 == 1 || hubs_.size() == 1) named_leader_ = ending.leader;
  // A connection that was working is redialled after the jitter alone. After failed attempts, the
  // wait grows only when every hub has been tried.
  if (!problem_) {
    wait = random_up_to(redial_jitter_);
  } else if (ending.cause.kind() == ErrorKind::kDenied) {
    wait = kAfterRefusal;
  } else if (named_leader_.empty() && next_hub_ % hubs_.size() == 0) {
    wait += random_up_to(std::max(kRetry.after(failures_), redial_jitter_));
  }
  dial_timer_.fire_in(wait);
  set_problem(ending.cause);
}

void HubConnection::set_problem(Outcome problem) {
  const auto text = [](const Outcome& one) { return std::string(one ? one->what() : ""); };
  const bool differs = text(problem) != text(problem_);
  problem_ = std::move(problem);
  if (differs) on_change_();
}

}  // namespace allot::agent
