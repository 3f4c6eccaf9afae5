#pragma once

#include "cluster/server/leader.h"
#include "cluster/web/site.h"

namespace allot::cluster {

// One hub process. It campaigns for leadership through the store, and redirects callers to the
// leader until it wins. While it leads, a Leader serves the calls.
class Hub {
 public:
  Hub(EventLoop& loop, HubOptions options, std::unique_ptr<Store> store);
  ~Hub();

  bool is_serving() const { return server_.has_value(); }
  // The error that must end the process, if there has been one.
  const std::optional<Error>& fatal() const { return fatal_; }

 private:
  // The result of one attempt to become the leader.
  struct CampaignResult {
    std::optional<std::string> other_leader{};
    std::optional<Records> records{};  // if this hub leads
    std::optional<std::string> authority{};
    std::optional<Error> problem{};
  };

  void tick();
  CampaignResult campaign();
  void on_campaign_result(const CampaignResult& result);
  void serve_as(const std::string& stored_authority);
  void step_down(const Error& cause);
  void handle(const CallHandle& call);

  EventLoop& loop_;
  HubOptions options_;
  std::unique_ptr<Store> store_;
  CallbackGuard guard_;
  Timer tick_;
  Timer refresh_;
  std::optional<Error> fatal_;
  std::string other_leader_;
  std::string last_logged_;
  bool has_led_ = false;
  std::optional<Authority> authority_;
  std::optional<RpcServer> server_;
  BackgroundThread store_thread_{loop_};
  std::optional<Leader> leader_;
  std::optional<Site> site_;
};

}  // namespace allot::cluster
