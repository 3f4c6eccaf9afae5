#include "agent/hub_client/hub_connection.h"

#include "api/json.h"
#include "lib/event/backoff.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// Keeps well within what the hub reads.
constexpr Duration kBetweenReports = 60ms;
constexpr Backoff kRetry{250ms, 3s, Backoff::Growth::kLinear};
constexpr Duration kAfterRefusal = 30s;
constexpr Duration kLongestSpread = 5min;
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
      redial_(loop, [this] { dial(); }),
      speak_(loop, [this] { speak(); }),
      problem_(failure("dialling {}", hubs_.at(0))) {}

Duration HubConnection::random_up_to(Duration most) {
  return Duration{std::uniform_int_distribution<Duration::rep>{0, most.count()}(dice_)};
}

void HubConnection::report(api::NodeReport report) {
  std::string whole = api::canonical_bytes(report);
  if (whole == whole_) return;
  if (whole_.empty()) redial_.fire_in({});
  whole_ = std::move(whole);
  const bool acknowledges = report.status().bundle().serial() != report_.status().bundle().serial();
  report_ = report;
  is_unsent_ = true;
  report.mutable_status()->clear_usage();
  report.mutable_status()->clear_idle();
  std::string gist = api::canonical_bytes(report);
  if (std::exchange(gist_, gist) != gist && stream_) {
    const Duration rest = acknowledges ? Duration{} : spoke_at_ + kBetweenReports - clock_.now();
    speak_.fire_within(std::max(rest, Duration{}));
  }
}

void HubConnection::report_conditions(const api::NodeStatus& status) {
  api::NodeReport last = report_;
  *last.mutable_status()->mutable_conditions() = status.conditions();
  report(std::move(last));
}

void HubConnection::speak() {
  if (!stream_) return;
  speak_.fire_in(heartbeat_);
  spoke_at_ = clock_.now();
  if (std::exchange(is_unsent_, false)) {
    stream_->send(report_);
  } else if (!stream_->is_sending()) {
    stream_->send(api::NodeReport{});
  }
}

void HubConnection::dial() {
  std::string address = std::exchange(named_leader_, "");
  if (address.empty()) address = hubs_[next_hub_++ % hubs_.size()];
  stream_ = dialer_.dial({address, identity_}, std::bind_front(&HubConnection::hear, this),
                         std::bind_front(&HubConnection::end, this));
  is_unsent_ = true;
  speak();
}

void HubConnection::hear(const api::HubMessage& message) {
  if (!message.deleted()) {
    failures_ = 0;
    heartbeat_ = std::max<Duration>(1ms * message.heartbeat_milliseconds(), kShortestHeartbeat);
    spread_ = std::min<Duration>(1ms * message.spread_milliseconds(), kLongestSpread);
    speak_.fire_within(heartbeat_);
    set_problem(std::nullopt);
  }
  on_message_(message);
}

void HubConnection::end(const api::StreamEnd& ending) {
  stream_.reset();
  Duration wait = kRetry.first;
  // Two hubs that name each other must not keep it from the others.
  if (++failures_ % 2 == 1 || hubs_.size() == 1) named_leader_ = ending.leader;
  if (!problem_) {
    wait = random_up_to(spread_);
  } else if (ending.cause.kind() == ErrorKind::kDenied) {
    wait = kAfterRefusal;
  } else if (named_leader_.empty() && next_hub_ % hubs_.size() == 0) {
    wait += random_up_to(std::max(kRetry.after(failures_), spread_));
  }
  redial_.fire_in(wait);
  set_problem(ending.cause);
}

void HubConnection::set_problem(Outcome problem) {
  const auto text = [](const Outcome& one) { return std::string(one ? one->what() : ""); };
  const bool differs = text(problem) != text(problem_);
  problem_ = std::move(problem);
  if (differs) on_change_();
}

}  // namespace allot::agent
