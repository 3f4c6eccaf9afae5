#pragma once

#include <functional>
#include <optional>

#include "api/hub.pb.h"
#include "http/client.h"
#include "systemd/event_loop.h"
#include "threads/worker.h"

namespace allot {

// Follows one QuotaSource, on a thread of its own.
class QuotaPoller {
 public:
  // `feed` runs on the loop with each new good reply, and may refuse it.
  QuotaPoller(EventLoop& loop, const v1::QuotaSource& source, const std::string& failing_since,
              std::function<void(const std::vector<v1::TenantSpec>&)> feed);
  ~QuotaPoller() { client_.abort(); }

  void forget_reply() { is_reply_forgotten_ = true; }
  const v1::QuotaSourceStatus& status() const { return status_; }

 private:
  struct Heard {
    std::optional<std::vector<v1::TenantSpec>> tenants{};  // nothing if it is unchanged
    std::string etag{};
    std::string problem{};
  };

  Heard fetch(const std::string& etag);
  void take(Heard heard);

  const v1::QuotaSource source_;
  std::function<void(const std::vector<v1::TenantSpec>&)> feed_;
  v1::QuotaSourceStatus status_;
  std::string etag_;  // of the last reply that was applied
  bool is_reply_forgotten_ = false;
  Mailbox mailbox_;
  Timer timer_;
  HttpClient client_;
  Worker worker_;
};

}  // namespace allot
