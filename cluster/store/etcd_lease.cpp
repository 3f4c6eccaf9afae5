#include "cluster/store/etcd_lease.h"

#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

// How long a fleet is without a hub after the leader dies. It outlasts an election in etcd.
constexpr std::chrono::seconds kLifetime = 10s;
constexpr Duration kRenewEvery = 1s;
constexpr Duration kMemberTimeout = 2s;

}  // namespace

EtcdLease::EtcdLease(const EtcdSettings& settings)
    : gateway_(settings, kMemberTimeout), alive_until_(monotonic_now() + kLifetime) {
  lease_.set_ttl(kLifetime.count());
  lease_.set_id(gateway_.call("lease/grant", lease_, kLifetime / 2).id());
  lease_.clear_ttl();
  thread_ = std::thread{[this] { keep_alive(); }};
}

EtcdLease::~EtcdLease() {
  {
    const std::lock_guard lock{mutex_};
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
  try {
    gateway_.call("lease/revoke", lease_, {});
  } catch (const Error&) {
    // It lapses by itself.
  }
}

void EtcdLease::keep_alive() {
  std::unique_lock lock{mutex_};
  while (!wake_.wait_for(lock, kRenewEvery, [&] { return closing_; })) {
    lock.unlock();
    try {
      const Instant asked_at = monotonic_now();
      const etcd::Reply reply = gateway_.call("lease/keepalive", lease_, {});
      if (reply.has_result()) alive_until_ = asked_at + std::chrono::seconds{reply.result().ttl()};
    } catch (const Error&) {
      // The next attempt may still be in time.
    }
    lock.lock();
  }
}

}  // namespace allot::cluster
