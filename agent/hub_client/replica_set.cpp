#include "agent/hub_client/replica_set.h"

#include "lib/event/backoff.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr Duration kDefaultReadyAfter = 2s;
// A replica that ends sooner than this after its start has failed. The count of failures is reset
// after this long without one.
constexpr Duration kStableAfter = 1min;
constexpr Backoff kRestartBackoff{1s, 256s};
// How long the hub has to place an evicted replica elsewhere. After that the hub is presumed to be
// unreachable, and the replica is restarted here.
constexpr Duration kRescheduleTimeout = 5min;
// How long starts may be refused before the hub is told. The resources may only be held by a
// replica that is still stopping.
constexpr Duration kNoRoomTimeout = 2min;
constexpr Duration kNoRoomRetry = 1s;

}  // namespace

void ReplicaSet::record_existing(const std::string& name, const Requests& declared) {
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
    evicted_until_ = now + kRescheduleTimeout;
  }
  const bool was_stable =
      replica.started_at && now - *replica.started_at >= kStableAfter && now >= replica.ready_at;
  // Replicas that end during one backoff count as one failure.
  if (replica.hash != hash_ || was_stable || now < retry_at_) return;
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
  return failures_ > 0 && now < retry_at_ + kStableAfter;
}

// Whether the next replica is refused only because old replicas hold more than the workload was
// admitted for. For example, two old replicas of 2 CPUs fill a node with 4, so none of four new
// ones of 250m can start. Then an old one must stop, even beyond what `step` allows.
bool ReplicaSet::is_blocked_by_old_replicas() const {
  return !short_of_.empty() && std::ranges::all_of(short_of_, [&](const std::string& resource) {
    const Amount each = amount_of(requests_, resource);
    Amount needed = each;
    for (const auto& [name, replica] : replicas_) needed += amount_of(replica.requests, resource);
    return needed > each.scaled(count_, 1);
  });
}

void ReplicaSet::set_desired(const DesiredReplicas& desired, Instant now) {
  requests_ = desired.requests;
  const std::string& ready_after = desired.entry.replica().ready_after();
  ready_after_ = ready_after.empty() ? kDefaultReadyAfter : parse_duration(ready_after);
  if (std::exchange(hash_, desired.entry.replica_hash()) != hash_) {
    failures_ = evicted_ = 0;
    retry_at_ = {};
    short_of_.clear();
  }
  // The hub lowers the count when it has placed an evicted replica elsewhere. If it raises the
  // count, it wants more replicas here, so the evictions are forgotten.
  const std::int64_t decrease = std::exchange(count_, desired.count()) - desired.count();
  evicted_ =
      decrease < 0 || now >= evicted_until_ ? 0 : std::max<std::int64_t>(evicted_ - decrease, 0);
}

ReplicaSet::Actions ReplicaSet::decide(const DesiredReplicas& desired, Instant now) {
  set_desired(desired, now);
  std::vector<std::pair<const std::string, Replica>*> live;
  std::int64_t ready = 0;
  for (auto& entry : replicas_) {
    if (entry.second.is_stopping) continue;
    live.push_back(&entry);
    ready += now >= entry.second.ready_at ? 1 : 0;
  }
  // The order of stopping: unready before ready, then old template before new, then youngest first.
  std::ranges::sort(live, {}, [&](const auto* entry) {
    const Replica& one = entry->second;
    return std::tuple{now >= one.ready_at, one.hash == hash_, Instant::max() - one.ready_at};
  });

  Actions actions;
  const std::int64_t wanted = count_ - evicted_;
  const std::int64_t min_ready = wanted - std::max<std::int64_t>(desired.entry.step(), 1);
  std::int64_t remaining = std::ssize(live);
  bool must_stop_one = ready == std::ssize(replicas_) && is_blocked_by_old_replicas();
  for (auto* entry : live) {
    Replica& replica = entry->second;
    const bool is_ready = now >= replica.ready_at;
    const bool should_replace =
        replica.hash != hash_ &&
        (!is_ready || ((ready > min_ready || must_stop_one) && !is_failing(now)));

    if (remaining <= wanted && !should_replace) continue;
    --remaining;
    // A replica that is still being started is stopped by a later call.
    if (!replica.started_at) continue;
    ready -= is_ready ? 1 : 0;
    replica.is_stopping = true;
    must_stop_one = false;
    actions.stops.push_back(entry->first);
  }
  // Stopping replicas still count here: a new one waits for the old one to end, since both may need
  // the same port.
  const std::int64_t missing = std::max<std::int64_t>(wanted - std::ssize(replicas_), 0);
  if (missing == 0) {
    no_room_since_.reset();
    short_of_.clear();
  }
  if (now >= retry_at_) actions.starts = missing;
  return actions;
}

Instant ReplicaSet::next_change(Instant now) const {
  Instant next = Instant::max();
  const auto consider = [&](Instant time) { next = time > now ? std::min(next, time) : next; };
  for (const auto& [name, replica] : replicas_) consider(replica.ready_at);
  if (failures_ > 0) {
    consider(retry_at_);
    consider(retry_at_ + kStableAfter);
  }
  if (evicted_ > 0) consider(evicted_until_);
  if (no_room_since_) consider(now + kNoRoomRetry);
  return next;
}

void ReplicaSet::fill_report(api::ReplicaReport& report, Instant now) const {
  for (const auto& [name, replica] : replicas_) {
    report.set_ready(report.ready() + (!replica.is_stopping && now >= replica.ready_at ? 1 : 0));
    report.set_stale(report.stale() + (replica.hash != report.replica_hash() ? 1 : 0));
  }
  std::int64_t accepted = std::max<std::int64_t>(report.accepted() - evicted_, 0);
  if (no_room_since_ && now - *no_room_since_ >= kNoRoomTimeout) {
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
  for (const auto& [name, set] : sets) set.fill_report(replicas[name], now);
  for (auto& [name, one] : replicas) {
    one.set_workload(name);
    *report.add_replicas() = std::move(one);
  }
}

}  // namespace allot::agent
