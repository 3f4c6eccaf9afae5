#include "agent/hub_client/replica_set.h"

#include "lib/event/backoff.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr Duration kDefaultReadyAfter = 2s;
// A replica that ends sooner has failed, and failures are forgotten after as long without one.
constexpr Duration kSteadyAfter = 1min;
constexpr Backoff kRestartBackoff{1s, 256s};
// If the hub has not placed an evicted replica elsewhere by then, it is away.
constexpr Duration kEvictedFor = 5min;
// What it replaces may still be stopping.
constexpr Duration kPatienceForRoom = 2min;
constexpr Duration kLookForRoomEvery = 1s;

}  // namespace

void ReplicaSet::record_found(const std::string& name, const Requests& declared) {
  replicas_[name] = {declared.token, declared.replica_hash, declared.resources, Instant{},
                     Instant{}};
}

void ReplicaSet::record_starting(const std::string& name, std::string token) {
  replicas_[name] = {std::move(token), hash_, requests_};
  short_of_.clear();
  no_room_since_.reset();
}

void ReplicaSet::record_started(const std::string& name, Instant now) {
  Replica& replica = replicas_.at(name);
  replica.started_at = now;
  replica.ready_at = now + ready_after_;
}

void ReplicaSet::record_ended(const std::string& name, const std::string& cause, bool was_evicted,
                              Instant now) {
  const Replica replica = replicas_.extract(name).mapped();
  short_of_.clear();
  if (replica.is_stopping) return;
  message_ = cause;
  if (was_evicted) {
    ++evicted_;
    evicted_until_ = now + kEvictedFor;
  }
  const bool was_steady =
      replica.started_at && now - *replica.started_at >= kSteadyAfter && now >= replica.ready_at;
  // Several that end together are one failure.
  if (replica.hash != hash_ || was_steady || now < retry_at_) return;
  if (!is_failing(now)) failures_ = 0;
  retry_at_ = now + kRestartBackoff.after(++failures_);
}

void ReplicaSet::record_no_room(const std::string& reason, std::set<std::string> short_of,
                                Instant now) {
  message_ = reason;
  if (!no_room_since_) no_room_since_ = now;
  short_of_ = std::move(short_of);
}

void ReplicaSet::record_stop_failed(const std::string& name) {
  if (replicas_.contains(name)) replicas_.at(name).is_stopping = false;
}

bool ReplicaSet::is_failing(Instant now) const {
  return failures_ > 0 && now < retry_at_ + kSteadyAfter;
}

// Larger replicas of an older template can hold the room that was booked for their successors.
bool ReplicaSet::is_in_its_own_way() const {
  return !short_of_.empty() && std::ranges::all_of(short_of_, [&](const std::string& resource) {
    const Amount each = amount_of(requests_, resource);
    Amount needed = each;
    for (const auto& [name, replica] : replicas_) needed += amount_of(replica.requests, resource);
    return needed > each.scaled(count_, 1);
  });
}

void ReplicaSet::follow(const DesiredReplicas& desired, Instant now) {
  requests_ = desired.requests;
  const std::string& ready_after = desired.entry.replica().ready_after();
  ready_after_ = ready_after.empty() ? kDefaultReadyAfter : parse_duration(ready_after);
  if (std::exchange(hash_, desired.entry.replica_hash()) != hash_) {
    failures_ = evicted_ = 0;
    retry_at_ = {};
    short_of_.clear();
  }
  // The hub takes away those that it has placed elsewhere.
  const std::int64_t fewer = std::exchange(count_, desired.count()) - desired.count();
  evicted_ = fewer < 0 || now >= evicted_until_ ? 0 : std::max<std::int64_t>(evicted_ - fewer, 0);
}

ReplicaSet::Steps ReplicaSet::decide(const DesiredReplicas& desired, Instant now) {
  follow(desired, now);
  std::vector<std::pair<const std::string, Replica>*> live;
  std::int64_t ready = 0;
  for (auto& entry : replicas_) {
    if (entry.second.is_stopping) continue;
    live.push_back(&entry);
    ready += now >= entry.second.ready_at ? 1 : 0;
  }
  // The first to go: the unready, the outdated, the youngest.
  std::ranges::sort(live, {}, [&](const auto* entry) {
    const Replica& one = entry->second;
    return std::tuple{now >= one.ready_at, one.hash == hash_, Instant::max() - one.ready_at};
  });

  Steps steps;
  const std::int64_t wanted = count_ - evicted_;
  const std::int64_t least_ready = wanted - std::max<std::int64_t>(desired.entry.step(), 1);
  std::int64_t left = std::ssize(live);
  bool must_make_way = ready == std::ssize(replicas_) && is_in_its_own_way();
  for (auto* entry : live) {
    Replica& replica = entry->second;
    const bool is_ready = now >= replica.ready_at;
    const bool is_its_turn =
        replica.hash != hash_ &&
        (!is_ready || ((ready > least_ready || must_make_way) && !is_failing(now)));
    // One that is being started is looked at again when it has.
    if (left <= wanted && !is_its_turn) continue;
    --left;
    if (!replica.started_at) continue;
    ready -= is_ready ? 1 : 0;
    replica.is_stopping = true;
    must_make_way = false;
    steps.stops.push_back(entry->first);
  }
  // A successor waits until its predecessor has gone, since they may need the same port.
  const std::int64_t missing = std::max<std::int64_t>(wanted - std::ssize(replicas_), 0);
  if (missing == 0) {
    no_room_since_.reset();
    short_of_.clear();
  }
  if (now >= retry_at_) steps.starts = missing;
  return steps;
}

Instant ReplicaSet::next_change(Instant now) const {
  Instant next = Instant::max();
  const auto consider = [&](Instant time) { next = time > now ? std::min(next, time) : next; };
  for (const auto& [name, replica] : replicas_) consider(replica.ready_at);
  if (failures_ > 0) {
    consider(retry_at_);
    consider(retry_at_ + kSteadyAfter);
  }
  if (evicted_ > 0) consider(evicted_until_);
  if (no_room_since_) consider(now + kLookForRoomEvery);
  return next;
}

void ReplicaSet::describe(api::ReplicaReport& report, Instant now) const {
  for (const auto& [name, replica] : replicas_) {
    report.set_ready(report.ready() + (!replica.is_stopping && now >= replica.ready_at ? 1 : 0));
    report.set_stale(report.stale() + (replica.hash != report.replica_hash() ? 1 : 0));
  }
  std::int64_t accepted = std::max<std::int64_t>(report.accepted() - evicted_, 0);
  if (no_room_since_ && now - *no_room_since_ >= kPatienceForRoom) {
    accepted = std::min(accepted, std::ssize(replicas_));
  }
  report.set_accepted(accepted);
  report.set_evicted(evicted_ > 0);
  report.set_failing(is_failing(now) && hash_ == report.replica_hash());
  if (report.message().empty() && (is_failing(now) || evicted_ > 0 || no_room_since_)) {
    report.set_message(message_);
  }
}

void describe_replicas(const DesiredByWorkload& desired_by_workload,
                       const AdmittedByWorkload& admitted_by_workload, const ReplicaSets& sets,
                       Instant now, api::NodeReport& report) {
  std::map<std::string, api::ReplicaReport> replicas;
  for (const auto& [name, admitted] : admitted_by_workload) {
    const api::Bundle::Entry& entry = desired_by_workload.at(name).entry;
    api::ReplicaReport& one = replicas[name];
    one.set_replica_hash(entry.replica_hash());
    one.set_count(entry.count());
    one.set_generation(entry.generation());
    one.set_accepted(admitted.accepted);
    one.set_message(admitted.refusal);
    if (!admitted.kept.runs()) one.set_ready(admitted.kept.count());
  }
  for (const auto& [name, set] : sets) set.describe(replicas[name], now);
  for (auto& [name, one] : replicas) {
    one.set_workload(name);
    *report.add_replicas() = std::move(one);
  }
}

}  // namespace allot::agent
