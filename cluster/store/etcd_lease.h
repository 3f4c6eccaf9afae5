#pragma once

#include <condition_variable>
#include <thread>

#include "cluster/store/etcd_gateway.h"

namespace allot::cluster {

// A lease that is kept alive on a thread of its own, and revoked at the end.
class EtcdLease {
 public:
  explicit EtcdLease(const EtcdSettings& settings);
  ~EtcdLease();

  std::int64_t id() const { return lease_.id(); }
  // False from when etcd may have ended it. Only a comparison in the write itself is proof.
  bool is_alive() const { return monotonic_now() < alive_until_.load(); }

 private:
  void keep_alive();

  EtcdGateway gateway_;
  etcd::Lease lease_;
  std::atomic<Instant> alive_until_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace allot::cluster
