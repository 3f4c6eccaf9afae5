#pragma once

#include "agent/eviction/eviction_manager.h"
#include "agent/hub_client/hub_client.h"
#include "agent/status/conditions.h"
#include "agent/status/idle_estimator.h"
#include "agent/status/usage_history.h"
#include "agent/status/usage_meter.h"

namespace allot::agent {

// Builds the NodeStatus from the agent's other parts, which it only reads. It keeps the figures
// that exist only to be reported: CPU usage, idle room and the history of the system's usage.
class StatusBuilder {
 public:
  struct Parts {
    const Clock& clock;
    const cgroups::Machine& machine;
    const NodeState& state;
    const ConfigManager& config;
    const EvictionManager& eviction;
    const Allocations& allocations;
    const HubClient& hub_client;
  };
  StatusBuilder(const Parts& parts, BackgroundThread& disk, const std::string& state_dir)
      : parts_(parts), history_(disk, state_dir) {}

  void sample_usage();
  // Adds the last sample to the history. The sample is weighted by the time since the last call, up
  // to `longest`.
  void record_history(Duration longest);
  void save_history() { history_.save(); }
  const api::History& history() const { return history_.periods(); }

  // `before` is the last status, whose conditions keep their transition times.
  api::NodeStatus build(const api::NodeStatus& before, LinkProblems reporters);

 private:
  std::optional<ConditionReason> settings_problem() const;
  ConditionInputs condition_inputs(const std::vector<Workload>& workloads,
                                   LinkProblems links) const;

  Parts parts_;
  UsageMeter meter_;
  ResourceUsage usage_;
  IdleEstimator idle_;
  UsageHistory history_;
  Instant recorded_at_ = parts_.clock.now();
};

}  // namespace allot::agent
