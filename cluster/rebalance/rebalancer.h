#pragma once

#include "api/hub.pb.h"
#include "cluster/rebalance/plugin.h"
#include "cluster/scheduler/planner.h"

namespace allot::cluster {

// A RebalancePolicy document, parsed and with its plugins created. Each profile pairs some plugins
// with filters on the replicas that they may move.
class Rebalancer {
 public:
  explicit Rebalancer(api::RebalancePolicy policy);
  // The policy that applies when there is no document. It runs only RestoreDistribution.
  static Rebalancer by_default();

  const api::RebalancePolicy& policy() const { return policy_; }

  struct Profile {
    std::string name;
    api::Labels selector;
    std::optional<std::int32_t> priority_threshold;
    Duration min_age;
    Count min_replicas;
    std::vector<Plugin> plugins;
  };
  const std::vector<Profile>& profiles() const { return profiles_; }

 private:
  api::RebalancePolicy policy_;
  std::vector<Profile> profiles_;
};

enum class Run { kForReal, kDry };

// Runs one cycle of each policy, and returns the moves. The planner's plan must be up to date, and
// its next plan sends the replacements. A dry run undoes its moves before it returns.
api::MoveList rebalance(Planner& planner, std::span<const Rebalancer* const> policies, Run run,
                        WallTime now);

}  // namespace allot::cluster
