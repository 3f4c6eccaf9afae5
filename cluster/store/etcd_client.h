#pragma once

#include <future>
#include <thread>

#include "api/etcd.pb.h"
#include "cluster/store/store.h"
#include "lib/http/client.h"

namespace allot::cluster {

// A client of etcd's JSON gateway that fails over between endpoints. Use it from one thread at a
// time.
class EtcdClient {
 public:
  // `attempt_timeout` limits one request to one endpoint.
  EtcdClient(const EtcdSettings& settings, Duration attempt_timeout)
      : settings_(settings), attempt_timeout_(attempt_timeout) {}

  // Posts a request to a path such as "kv/range". After a failure that may be temporary, it tries
  // each other endpoint, and goes on until `timeout` has passed. The request must therefore be safe
  // to repeat.
  etcd::Reply call(std::string_view path, const google::protobuf::Message& request,
                   Duration timeout);

 private:
  const EtcdSettings& settings_;
  Duration attempt_timeout_;
  HttpClient client_;
  std::size_t endpoint_ = 0;
};

// An etcd lease that a thread keeps alive. The destructor revokes it.
class EtcdLease {
 public:
  explicit EtcdLease(const EtcdSettings& settings);
  ~EtcdLease();

  std::int64_t id() const { return lease_.id(); }
  // False once the lease may have expired. True is only a hint, so each write also checks
  // leadership within its transaction.
  bool is_alive() const { return monotonic_now() < alive_until_.load(); }

 private:
  void keep_alive(const std::future<void>& stopped);

  EtcdClient etcd_;
  etcd::Lease lease_;
  std::atomic<Instant> alive_until_;
  std::promise<void> stop_;
  std::thread thread_;
};

}  // namespace allot::cluster
