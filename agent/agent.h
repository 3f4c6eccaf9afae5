#pragma once

#include "agent/capacity/capacity_provider.h"
#include "agent/enforcement/enforcer.h"
#include "agent/status/status_builder.h"
#include "agent/status/status_publisher.h"

namespace allot::agent {

// The whole agent: it owns every part, and runs the reconcile pass that connects them. Everything
// here runs on the event loop.
//
// No member calls the pass. One whose state has changed sets the timer `next_pass_`, and the pass
// then reads that state.
class Agent {
 public:
  // Throws on bad settings, before anything is enforced.
  Agent(EventLoop& loop, Host host, systemd::ServiceManager& systemd, const Arguments& arguments);

  // One pass: observe, plan, apply, read back, publish. It evicts nothing.
  void reconcile();
  // Takes fresh readings, makes a pass, and returns the status. It evicts nothing.
  const api::NodeStatus& refresh_status();
  // Reads the settings files again. Returns why they were refused, if they were.
  std::optional<std::string> reload();
  // Removes allot's MemoryHigh from the workload slice, and reports that the agent is gone. The
  // other limits stay.
  void stop();
  // Whether a status has been published, and no change of the limits is still being applied.
  bool has_settled() const;

  // The parts that the local service calls.
  ConfigManager& config() { return config_; }
  Allocations& allocations() { return allocations_; }
  SystemdLauncher& launcher() { return launcher_; }
  HubClient& hub_client() { return hub_client_; }
  StatusPublisher& publisher() { return publisher_; }
  const EventLog& events() const { return events_; }
  const api::History& history() const { return status_.history(); }

 private:
  void tick();
  void observe();
  WorkloadDemand observe_demand() const;
  void enforce();
  void update_admission();
  void update_eviction();
  void publish();
  bool has_stopped() const {
    return state_.not_ready && state_.not_ready->reason == reasons::kAgentStopped;
  }
  void refuse_if_evicting(const Settings& settings);

  EventLoop& loop_;
  const Host host_;
  const api::AgentPaths paths_;
  const Instant started_at_ = loop_.now();
  NodeState state_;
  unsigned ticks_ = 0;
  Timer tick_{loop_, [this] { tick(); }};
  Timer next_pass_{loop_, [this] { reconcile(); }};
  // Asks for a pass in a moment, so that a burst of changes makes only one.
  const Action request_pass_ = [this] { next_pass_.fire_within(std::chrono::milliseconds{20}); };

  PropertyCheckpoint checkpoint_{host_.machine, paths_.run_dir};
  CapacityProvider capacity_{host_, paths_, checkpoint_};
  Prerequisites prerequisites_{host_};
  BackgroundThread disk_{loop_};
  Enforcer enforcer_;
  ConfigManager config_;

  EventLog events_{disk_, host_.machine, paths_};
  ScratchDirectories scratch_{loop_, host_.machine, paths_.state_dir};
  StatsProvider stats_{loop_, host_.machine, scratch_, paths_.state_dir};
  UnitKiller killer_;
  EvictionManager eviction_{loop_, stats_, killer_, events_, request_pass_};

  Allocations allocations_{host_.machine, paths_.run_dir,
                           [this] { return eviction_.for_admission(); }, request_pass_};
  SystemdLauncher launcher_;
  HubClient hub_client_;
  StatusBuilder status_;
  StatusPublisher publisher_{loop_, paths_, request_pass_};
};

}  // namespace allot::agent
