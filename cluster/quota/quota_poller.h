#pragma once

#include "api/fields.h"
#include "api/hub.pb.h"
#include "lib/event/event_loop.h"
#include "lib/http/client.h"

namespace allot::cluster {

// Follows one QuotaSource, on a thread of its own.
class QuotaPoller {
 public:
  // `feed` runs on the loop with each new good reply, and may refuse it.
  QuotaPoller(EventLoop& loop, const api::QuotaSource& source, const std::string& failing_since,
              std::function<void(const std::vector<api::TenantSpec>&)> feed);
  ~QuotaPoller() { client_.abort(); }

  void forget_reply() { is_reply_forgotten_ = true; }
  const api::QuotaSourceStatus& status() const { return status_; }

 private:
  struct Heard {
    std::optional<std::vector<api::TenantSpec>> tenants{};  // nothing if it is unchanged
    std::string etag{};
  };

  Heard fetch(const std::string& etag);
  void take(Outcome error, const Heard& heard);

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
