#pragma once

#include "cluster/server/leader.h"
#include "cluster/web/site.h"

namespace allot::cluster {

// One hub process: it stands by, sending callers to the leader, until it can lead.
class Hub {
 public:
  Hub(EventLoop& loop, HubOptions options, std::unique_ptr<Store> store);
  ~Hub();

  bool is_serving() const { return server_.has_value(); }
  // What it cannot go on after.
  const std::optional<Error>& fatal() const { return fatal_; }

 private:
  // What one look at the store has found.
  struct Standing {
    std::optional<std::string> other_leader{};
    std::optional<Records> records{};  // if this hub leads
    std::optional<std::string> authority{};
    std::optional<Error> problem{};
  };

  void tick();
  Standing campaign();
  void take(const Standing& standing);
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
  std::string last_said_;
  bool has_led_ = false;
  std::optional<Authority> authority_;
  std::optional<RpcServer> server_;
  BackgroundThread store_thread_{loop_};
  std::optional<Leader> leader_;
  std::optional<Site> site_;
};

}  // namespace allot::cluster
