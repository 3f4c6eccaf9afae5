#include "cluster/store/etcd_client.h"

#include "api/json.h"
#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBetweenRounds = 200ms;
constexpr int kOk = 200;
// HTTP statuses from this one up may be temporary, so the request is retried.
constexpr int kFirstRetriedStatus = 500;

// How long a fleet is without a hub after the leader dies. It outlasts an election in etcd.
constexpr std::chrono::seconds kLeaseTtl = 10s;
constexpr Duration kRenewEvery = 1s;
constexpr Duration kEndpointTimeout = 2s;

}  // namespace

etcd::Reply EtcdClient::call(std::string_view path, const google::protobuf::Message& request,
                             Duration timeout) {
  const Instant deadline = monotonic_now() + timeout;
  HttpRequest post{.method = "POST",
                   .headers = {"Expect:"},
                   .body = api::to_sparse_json(request),
                   .tls = settings_.tls,
                   .timeout = attempt_timeout_};
  for (std::size_t tried = 1;; ++tried) {
    const std::string& url = settings_.urls[endpoint_];
    post.url = fmt::format("{}/v3/{}", url, path);
    etcd::Reply reply;
    int status = kFirstRetriedStatus;
    try {
      const HttpReply response = client_.send(post);
      api::from_json(response.body, reply);
      status = response.status;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kBadInput) throw;
      reply.set_message(error.what());
    }
    if (status == kOk) return reply;
    endpoint_ = (endpoint_ + 1) % settings_.urls.size();
    const bool round_is_over = tried % settings_.urls.size() == 0;
    if (status < kFirstRetriedStatus || (round_is_over && monotonic_now() >= deadline)) {
      throw failure("etcd at {}: {}", url, reply.message());
    }
    if (round_is_over) std::this_thread::sleep_for(kBetweenRounds);
  }
}

EtcdLease::EtcdLease(const EtcdSettings& settings)
    : etcd_(settings, kEndpointTimeout), alive_until_(monotonic_now() + kLeaseTtl) {
  lease_.set_ttl(kLeaseTtl.count());
  lease_.set_id(etcd_.call("lease/grant", lease_, kLeaseTtl / 2).id());
  lease_.clear_ttl();
  thread_ = std::thread{&EtcdLease::keep_alive, this, stop_.get_future()};
}

EtcdLease::~EtcdLease() {
  stop_.set_value();
  thread_.join();
  // An error is ignored, because the lease then expires by itself.
  outcome_of([&] { etcd_.call("lease/revoke", lease_, {}); });
}

void EtcdLease::keep_alive(const std::future<void>& stopped) {
  while (stopped.wait_for(kRenewEvery) == std::future_status::timeout) {
    const Instant asked_at = monotonic_now();
    etcd::Reply reply;
    // An error is ignored, because the next attempt may still be in time.
    outcome_of([&] { reply = etcd_.call("lease/keepalive", lease_, {}); });
    if (reply.has_result()) alive_until_ = asked_at + std::chrono::seconds{reply.result().ttl()};
  }
}

}  // namespace allot::cluster
