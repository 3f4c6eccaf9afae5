#include "cluster/server/node_streams.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLargestReport = std::size_t{1} << 20;
// The hub reads at most 20 reports or 200 KiB a second from a node, after a burst of one second's
// worth. The rest waits in the node's connection.
constexpr Duration kCostPerReport = 50ms;
constexpr Duration kCostPerByte = 5us;
constexpr Duration kBurst = 1s;
// About the time of one TLS handshake, so that the hub keeps up when all nodes reconnect at once.
constexpr Duration kSpreadPerNode = 3ms;
constexpr Duration kLeastSpread = 1s;

}  // namespace

NodeStreams::~NodeStreams() {
  for (const auto& [node, link] : links_) link.call->cancel();
}

api::HubMessage NodeStreams::timing_message() const {
  api::HubMessage message;
  message.set_heartbeat_milliseconds(fleet_.registry.timing().heartbeat / 1ms);
  // A node that loses its connection must reconnect before it is marked as lost.
  const Duration spread = std::min(kSpreadPerNode * std::ssize(fleet_.registry.members()),
                                   fleet_.registry.timing().lost_after / 2);
  message.set_spread_milliseconds(std::max(spread, kLeastSpread) / 1ms);
  return message;
}

void NodeStreams::notify_deleted(const NodeCall& call) {
  reconciler_.await(call, [call]() -> Action {
    return [call] {
      api::HubMessage message;
      message.set_deleted(true);
      call.send(message);
      call->finish(denied("this node was deleted"));
    };
  });
}

void NodeStreams::close_deleted() {
  std::erase_if(busy_until_, [&](const auto& entry) {
    return !fleet_.registry.members().contains(entry.first);
  });
  std::erase_if(links_, [&](const auto& entry) {
    const bool is_deleted = fleet_.registry.with_key(entry.second.key_id) == nullptr;
    if (is_deleted) notify_deleted(entry.second.call);
    return is_deleted;
  });
}

void NodeStreams::connect(const NodeCall& call) {
  const std::string key_id = call->peer();
  const Member* member = fleet_.registry.with_key(key_id);
  if (member == nullptr) {
    if (fleet_.gone.find(key_id, wall_now()) != nullptr) return notify_deleted(call);
    throw denied("the hub does not know this node; join it with 'allot join'");
  }
  const std::string node = member->name;
  if (busy_until_[node] > monotonic_now() + kBurst) throw failure("this node dials too often");
  Link& link = links_[node];
  if (link.call) link.call->cancel();
  link = {call, key_id};
  call->when_cancelled(guard_.wrap([this, node, raw = call.get()] {
    if (find(node, raw) != nullptr) cancel(node);
  }));
  take_report(node, call.get(), true);
}

NodeStreams::Link* NodeStreams::find(const std::string& node, const Call* call) {
  const auto found = links_.find(node);
  return found != links_.end() && found->second.call.get() == call ? &found->second : nullptr;
}

void NodeStreams::cancel(const std::string& node) {
  if (const auto link = links_.extract(node)) link.mapped().call->cancel();
  fleet_.registry.disconnect(node, Moment::now());
  reconciler_.step_soon();
}

void NodeStreams::take_report(const std::string& node, const Call* call, bool is_first) {
  Link* link = find(node, call);
  if (link == nullptr) return;
  const Moment now = Moment::now();
  const std::size_t size = call->request_size();
  Instant& busy_until = busy_until_[node];
  // The pause is at most one heartbeat, so that a throttled node does not seem silent.
  busy_until = std::min(std::max(busy_until, now.steady) + kCostPerReport +
                            kCostPerByte * static_cast<std::int64_t>(size),
                        now.steady + kBurst + fleet_.registry.timing().heartbeat);
  const Duration wait = busy_until - kBurst - now.steady;
  try {
    if (size > kLargestReport) throw bad_input("a report may be {} MiB", kLargestReport >> 20);
    if (fleet_.registry.record_report(node, link->call.request(), is_first, now))
      reconciler_.step_soon();
  } catch (const Error&) {
    links_.erase(node);
    cancel(node);
    throw;
  }
  if (is_first) link->call.send(timing_message());
  if (wait <= Duration{}) return listen(node, *link);
  if (!link->pause)
    link->pause = std::make_unique<Timer>(loop_, [this, node, link] { listen(node, *link); });
  link->pause->fire_in(wait);
}

void NodeStreams::listen(const std::string& node, Link& link) {
  link.call->await_request(
      guard_.wrap([this, node, raw = link.call.get()] { take_report(node, raw, false); }));
}

void NodeStreams::send(std::map<std::string, api::Bundle>&& bundles) {
  api::HubMessage message = timing_message();
  for (auto& [node, bundle] : bundles) {
    const auto found = links_.find(node);
    if (found == links_.end()) continue;
    message.mutable_bundle()->Swap(&bundle);
    found->second.call.send(message);
  }
}

}  // namespace allot::cluster
