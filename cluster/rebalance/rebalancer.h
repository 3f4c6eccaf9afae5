#pragma once

#include "api/hub.pb.h"
#include "cluster/rebalance/plugin.h"
#include "cluster/scheduler/planner.h"

namespace allot::cluster {

// One RebalancePolicy, with its plugins made.
class Rebalancer {
 public:
  explicit Rebalancer(api::RebalancePolicy policy);
  // Only restores distribution.
  static Rebalancer by_default();

  const api::RebalancePolicy& policy() const { return policy_; }

  struct Profile {
    std::string name;
    api::Labels selector;
    std::optional<std::int32_t> priority_threshold;
    Duration min_age;
    Count min_replicas;
    std::vector<std::unique_ptr<const Plugin>> plugins;
  };
  const std::vector<Profile>& profiles() const { return profiles_; }

 private:
  api::RebalancePolicy policy_;
  std::vector<Profile> profiles_;
};

enum class Run { kForReal, kDry };

// One cycle of each policy, on one index. The planner must have planned; its next plan starts the
// replacements.
api::MoveList rebalance(Planner& planner, std::span<const Rebalancer* const> policies, Run run,
                        WallTime now);

}  // namespace allot::cluster
