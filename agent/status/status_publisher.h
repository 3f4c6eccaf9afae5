#pragma once

#include "agent/config/settings.h"
#include "agent/status/conditions.h"
#include "api/agent.pb.h"
#include "api/agent_paths.h"
#include "lib/event/event_loop.h"
#include "lib/rpc/call.h"
#include "reporters/reporter.h"

namespace allot::agent {

// What to do if a reporter cannot start: throw and change nothing, or show it in a condition.
enum class OnFailure { kThrow, kReport };

// Hands each new NodeStatus to the reporters that the settings ask for, and to WatchStatus calls.
class StatusPublisher {
 public:
  using WatchCall = TypedCall<api::Empty, api::NodeStatus>;

  // `on_change` runs when a reporter has begun to fail, or works again.
  StatusPublisher(EventLoop& loop, const api::AgentPaths& paths, Action on_change)
      : paths_(paths), on_change_(std::move(on_change)), guard_(loop) {}

  // Starts and stops reporters, and tries again those that could not start.
  void configure(const Settings& settings, OnFailure on_failure);
  // Sends the status if it has changed or a reporter is new. Otherwise it only retries a failed
  // write of the status file.
  void publish(api::NodeStatus status);
  void add_watcher(const WatchCall& call);

  const api::NodeStatus& status() const { return status_; }
  LinkProblems problems() const;

 private:
  struct Running {
    std::string config;  // the settings that it was made from
    std::unique_ptr<reporters::Reporter> reporter{};
    std::optional<ConditionReason> problem{};
  };

  void stop_reporter(std::shared_ptr<reporters::Reporter> reporter, bool report_not_ready);
  void record_outcome(ConditionType type, const Outcome& error);

  const api::AgentPaths& paths_;
  Action on_change_;
  CallbackGuard guard_;
  api::NodeStatus status_;
  std::string status_bytes_;
  std::vector<WatchCall> watchers_;
  bool has_new_reporter_ = false;
  std::map<ConditionType, Running> running_;
  Worker cleanup_thread_;
};

}  // namespace allot::agent
