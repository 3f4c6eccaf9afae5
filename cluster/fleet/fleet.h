#pragma once

#include "cluster/fleet/grants.h"
#include "cluster/quota/tenants.h"
#include "cluster/rebalance/rebalancer.h"
#include "cluster/rollout/rollouts.h"

namespace allot::cluster {

// What one step has decided. Nobody may hear of any of it before the writes are stored.
struct Decisions {
  Writes writes;
  std::map<std::string, api::Bundle> bundles;  // by node
  std::set<std::string> statuses;              // the workloads whose status may have changed
};

// All that the leading hub knows. It does no I/O, and time is an argument.
class Fleet {
 public:
  Fleet(const Records& records, Timing timing, Moment now);

  Planner planner;
  Registry registry;
  Rollouts rollouts{registry};
  Tenants tenants{planner};
  Grants tokens{"token"};
  Grants contexts{"context"};  // by key id
  Grants gone{"gone"};         // the keys of deleted nodes

  const std::map<std::string, api::QuotaSource>& sources() const { return sources_; }
  void put_source(const api::QuotaSource& source);
  void erase_source(const std::string& name);
  // "" while the source is well.
  std::string failing_since(const std::string& source) const;
  void set_failing_since(const std::string& source, const std::string& time);

  struct Policy {
    Rebalancer rebalancer;
    std::optional<Instant> ran_at{};
  };
  const std::map<std::string, Policy>& policies() const { return policies_; }
  void put_policy(const api::RebalancePolicy& policy);
  void erase_policy(const std::string& name);
  // The named policy, or else all, or else the default one.
  api::MoveList rebalance(const std::string& name, Run run, Moment now);

  // Plans all that has changed since the last step, from this one state.
  Decisions step(Moment now);

 private:
  void rebalance_by_interval(Moment now);
  void save_templates(Writes& writes);

  std::map<std::string, api::QuotaSource> sources_;
  std::map<std::string, std::string> failing_since_;
  std::map<std::string, Policy> policies_;
  Rebalancer default_policy_ = Rebalancer::by_default();
  std::set<std::uint64_t> stored_templates_;
  Writes unsaved_;
};

}  // namespace allot::cluster
