#include "agent/fleet/hub_link.h"

#include "api/json.h"

namespace allot {
namespace {

using namespace std::chrono_literals;

// Keeps well within what the hub reads.
constexpr Duration kBetweenReports = 60ms;
constexpr Duration kFirstRetry = 250ms;
constexpr Duration kLongestRetry = 3s;
constexpr Duration kAfterRefusal = 30s;
constexpr Duration kLongestSpread = 5min;
constexpr Duration kShortestHeartbeat = 100ms;

}  // namespace

HubLink::HubLink(EventLoop& loop, Dialer& dialer, std::vector<std::string> hubs,
                 TlsIdentity identity, std::function<void(const v1::HubMessage&)> on_message,
                 Action on_change)
    : dialer_(dialer),
      hubs_(std::move(hubs)),
      identity_(std::move(identity)),
      on_message_(std::move(on_message)),
      on_change_(std::move(on_change)),
      redial_(loop, [this] { dial(); }),
      speak_(loop, [this] { speak(); }),
      problem_(failure("dialling {}", hubs_.at(0))) {}

Duration HubLink::random_up_to(Duration most) {
  return Duration{std::uniform_int_distribution<Duration::rep>{0, most.count()}(dice_)};
}

void HubLink::report(v1::NodeReport report) {
  std::string whole = canonical_bytes(report);
  if (whole == whole_) return;
  if (whole_.empty()) redial_.fire_in({});
  whole_ = std::move(whole);
  const bool acknowledges = report.status().bundle().serial() != report_.status().bundle().serial();
  report_ = report;
  is_unsent_ = true;
  report.mutable_status()->clear_usage();
  report.mutable_status()->clear_idle();
  std::string gist = canonical_bytes(report);
  if (std::exchange(gist_, gist) != gist && stream_) {
    const Duration rest = acknowledges ? Duration{} : spoke_at_ + kBetweenReports - monotonic_now();
    speak_.fire_within(std::max(rest, Duration{}));
  }
}

void HubLink::report_conditions(const v1::NodeStatus& status) {
  v1::NodeReport last = report_;
  *last.mutable_status()->mutable_conditions() = status.conditions();
  report(std::move(last));
}

void HubLink::speak() {
  if (!stream_) return;
  speak_.fire_in(heartbeat_);
  spoke_at_ = monotonic_now();
  if (std::exchange(is_unsent_, false)) {
    stream_->send(report_);
  } else if (!stream_->is_sending()) {
    stream_->send(v1::NodeReport{});
  }
}

void HubLink::dial() {
  std::string address = std::exchange(named_leader_, "");
  if (address.empty()) address = hubs_[next_hub_++ % hubs_.size()];
  stream_ = dialer_.dial(
      {address, identity_}, "/allot.v1.Hub/Connect",
      [this](const std::string& bytes) { hear(bytes); },
      [this](const StreamEnd& ending) { end(ending); });
  is_unsent_ = true;
  speak();
}

void HubLink::hear(const std::string& bytes) {
  v1::HubMessage message;
  if (!message.ParseFromString(bytes)) return end({failure("the hub's message is garbled")});
  if (!message.deleted()) {
    failures_ = 0;
    heartbeat_ = std::max<Duration>(1ms * message.heartbeat_milliseconds(), kShortestHeartbeat);
    spread_ = std::min<Duration>(1ms * message.spread_milliseconds(), kLongestSpread);
    speak_.fire_within(heartbeat_);
    set_problem(std::nullopt);
  }
  on_message_(message);
}

void HubLink::end(const StreamEnd& ending) {
  stream_.reset();
  Duration wait = kFirstRetry;
  // Two hubs that name each other must not keep it from the others.
  if (++failures_ % 2 == 1 || hubs_.size() == 1) named_leader_ = ending.leader;
  if (!problem_) {
    wait = random_up_to(spread_);
  } else if (ending.cause.fault() == Fault::kDenied) {
    wait = kAfterRefusal;
  } else if (named_leader_.empty() && next_hub_ % hubs_.size() == 0) {
    wait +=
        random_up_to(std::max(std::min<Duration>(kFirstRetry * failures_, kLongestRetry), spread_));
  }
  redial_.fire_in(wait);
  set_problem(ending.cause);
}

void HubLink::set_problem(std::optional<Error> problem) {
  const auto text = [](const std::optional<Error>& one) {
    return std::string(one ? one->what() : "");
  };
  const bool differs = text(problem) != text(problem_);
  problem_ = std::move(problem);
  if (differs) on_change_();
}

}  // namespace allot
