#pragma once

#include "api/fields.h"
#include "api/hub.pb.h"
#include "lib/event/event_loop.h"
#include "lib/http/client.h"

namespace allot::cluster {

// Polls one QuotaSource over HTTP, on a thread of its own, and keeps the source's status.
class QuotaPoller {
 public:
  // `feed` runs on the event loop with each new valid reply, and may throw to reject it.
  QuotaPoller(EventLoop& loop, const api::QuotaSource& source, const std::string& failing_since,
              std::function<void(const std::vector<api::TenantSpec>&)> feed);
  ~QuotaPoller() { client_.abort(); }

  // Makes the next poll fetch and apply the reply even if it has not changed.
  void forget_reply() { is_reply_forgotten_ = true; }
  const api::QuotaSourceStatus& status() const { return status_; }

 private:
  struct PollResult {
    std::optional<std::vector<api::TenantSpec>> tenants{};  // unset if the reply is unchanged
    std::string etag{};
  };

  PollResult fetch(const std::string& etag);
  void on_poll_result(Outcome error, const PollResult& result);

  const api::QuotaSource source_;
  std::function<void(const std::vector<api::TenantSpec>&)> feed_;
  api::QuotaSourceStatus status_;
  std::string etag_;  // of the last reply that was applied
  bool is_reply_forgotten_ = false;

  Timer timer_;
  HttpClient client_;
  BackgroundThread thread_;
};

}  // namespace allot::cluster
