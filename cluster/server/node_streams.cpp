#include "cluster/server/node_streams.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLargestReport = std::size_t{1} << 20;
// A node is read 20 times a second at most, or 200 KiB, after a burst of a second's worth. The rest
// waits in its own connection.
constexpr Duration kPriceOfReport = 50ms;
constexpr Duration kPriceOfByte = 5us;
constexpr Duration kCredit = 1s;
// About what a TLS handshake costs, so that a fleet that dials again all at once is spread out.
constexpr Duration kSpreadPerNode = 3ms;
constexpr Duration kLeastSpread = 1s;

}  // namespace

NodeStreams::~NodeStreams() {
  for (const auto& [node, link] : links_) link.call->drop();
}

api::HubMessage NodeStreams::terms() const {
  api::HubMessage message;
  message.set_heartbeat_milliseconds(fleet_.registry.timing().heartbeat / 1ms);
  // A node that alone loses its connection must be back before it is given up.
  const Duration spread = std::min(kSpreadPerNode * std::ssize(fleet_.registry.members()),
                                   fleet_.registry.timing().lost_after / 2);
  message.set_spread_milliseconds(std::max(spread, kLeastSpread) / 1ms);
  return message;
}

void NodeStreams::dismiss(const NodeCall& call) {
  steps_.await(call, [call]() -> Action {
    return [call] {
      api::HubMessage message;
      message.set_deleted(true);
      call.send(message);
      call->finish(denied("this node was deleted"));
    };
  });
}

void NodeStreams::dismiss_deleted() {
  std::erase_if(paid_until_, [&](const auto& entry) {
    return !fleet_.registry.members().contains(entry.first);
  });
  std::erase_if(links_, [&](const auto& entry) {
    const bool is_deleted = fleet_.registry.with_key(entry.second.key_id) == nullptr;
    if (is_deleted) dismiss(entry.second.call);
    return is_deleted;
  });
}

void NodeStreams::connect(const NodeCall& call) {
  const std::string key_id = call->peer();
  const Member* member = fleet_.registry.with_key(key_id);
  if (member == nullptr) {
    if (fleet_.gone.find(key_id, wall_now()) != nullptr) return dismiss(call);
    throw denied("the hub does not know this node; join it with 'allot join'");
  }
  const std::string node = member->name;
  if (paid_until_[node] > monotonic_now() + kCredit) throw failure("this node dials too often");
  Link& link = links_[node];
  if (link.call) link.call->drop();
  link = {call, key_id};
  call->when_cancelled(guard_.wrap([this, node, raw = call.get()] {
    if (find(node, raw) != nullptr) drop(node);
  }));
  take_report(node, call.get(), true);
}

NodeStreams::Link* NodeStreams::find(const std::string& node, const Call* call) {
  const auto found = links_.find(node);
  return found != links_.end() && found->second.call.get() == call ? &found->second : nullptr;
}

void NodeStreams::drop(const std::string& node) {
  if (const auto link = links_.extract(node)) link.mapped().call->drop();
  fleet_.registry.hang_up(node, Moment::now());
  steps_.step_soon();
}

void NodeStreams::take_report(const std::string& node, const Call* call, bool is_first) {
  Link* link = find(node, call);
  if (link == nullptr) return;
  const Moment now = Moment::now();
  const std::size_t size = call->request_size();
  Instant& paid_until = paid_until_[node];
  // It is not paused for so long that it would seem silent.
  paid_until = std::min(std::max(paid_until, now.steady) + kPriceOfReport +
                            kPriceOfByte * static_cast<std::int64_t>(size),
                        now.steady + kCredit + fleet_.registry.timing().heartbeat);
  const Duration wait = paid_until - kCredit - now.steady;
  try {
    if (size > kLargestReport) throw bad_input("a report may be {} MiB", kLargestReport >> 20);
    if (fleet_.registry.hear(node, link->call.request(), is_first, now)) steps_.step_soon();
  } catch (const Error&) {
    links_.erase(node);
    drop(node);
    throw;
  }
  if (is_first) link->call.send(terms());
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
  api::HubMessage message = terms();
  for (auto& [node, bundle] : bundles) {
    const auto found = links_.find(node);
    if (found == links_.end()) continue;
    message.mutable_bundle()->Swap(&bundle);
    found->second.call.send(message);
  }
}

}  // namespace allot::cluster
