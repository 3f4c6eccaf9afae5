#include "cluster/store/etcd_gateway.h"

#include <thread>

#include "api/json.h"
#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

constexpr Duration kBetweenRounds = std::chrono::milliseconds{200};
constexpr int kOk = 200;
// From here up, another member or another moment may do better.
constexpr int kFirstPassingStatus = 500;

}  // namespace

etcd::Reply EtcdGateway::call(std::string_view path, const google::protobuf::Message& request,
                              Duration patience) {
  const Instant deadline = monotonic_now() + patience;
  HttpRequest post{.method = "POST",
                   .headers = {"Expect:"},
                   .body = api::to_sparse_json(request),
                   .tls = settings_.tls,
                   .timeout = timeout_};
  for (std::size_t tried = 1;; ++tried) {
    const std::string& url = settings_.urls[member_];
    post.url = fmt::format("{}/v3/{}", url, path);
    etcd::Reply reply;
    int status = kFirstPassingStatus;
    try {
      const HttpReply heard = client_.send(post);
      api::from_json(heard.body, reply);
      status = heard.status;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kBadInput) throw;
      reply.set_message(error.what());
    }
    if (status == kOk) return reply;
    member_ = (member_ + 1) % settings_.urls.size();
    const bool round_is_over = tried % settings_.urls.size() == 0;
    if (status < kFirstPassingStatus || (round_is_over && monotonic_now() >= deadline)) {
      throw failure("etcd at {}: {}", url, reply.message());
    }
    if (round_is_over) std::this_thread::sleep_for(kBetweenRounds);
  }
}

}  // namespace allot::cluster
