#pragma once

#include "cluster/fleet/grants.h"
#include "cluster/quota/tenants.h"
#include "cluster/rebalance/rebalancer.h"
#include "cluster/rollout/rollouts.h"

namespace allot::cluster {

// The result of one step. No node or client may be told any of it until `writes` are stored.
struct Decisions {
  Writes writes;
  std::map<std::string, api::Bundle> bundles;  // by node
  std::set<std::string> statuses;              // the workloads whose status may have changed
};

// The whole state of the leading hub, loaded from the store's records. Requests and reports change
// it in memory, and step() then decides what to store and send. It does no I/O and reads no clock.
class Fleet {
  // The changes that the next step stores. It comes first because the members below refer to it.
  Writes unsaved_;

 public:
  Fleet(const Records& records, Timing timing, Moment now);

  Planner planner;
  Registry registry;
  Rollouts rollouts{registry};
  Tenants tenants{planner, unsaved_};
  Grants tokens{"token", unsaved_};
  Grants contexts{"context", unsaved_};  // by key id
  Grants gone{"gone", unsaved_};         // the keys of deleted nodes

  const std::map<std::string, api::QuotaSource>& sources() const { return sources_; }
  void put_source(const api::QuotaSource& source);
  void erase_source(const std::string& name);
  // When the source began to fail, in RFC 3339, or "" if it is not failing.
  std::string failing_since(const std::string& source) const;
  void set_failing_since(const std::string& source, const std::string& time);

  struct Policy {
    Rebalancer rebalancer;
    std::optional<Instant> ran_at{};
  };
  const std::map<std::string, Policy>& policies() const { return policies_; }
  void put_policy(const api::RebalancePolicy& policy);
  void erase_policy(const std::string& name);
  // Runs one cycle of the named policy. With no name it runs every policy, or the default one if
  // there are none.
  api::MoveList rebalance(const std::string& name, Run run, Moment now);

  // Plans and rolls out everything that has changed since the last step.
  Decisions step(Moment now);

 private:
  void rebalance_by_interval(Moment now);
  void save_templates(Writes& writes);

  std::map<std::string, api::QuotaSource> sources_;
  std::map<std::string, std::string> failing_since_;
  std::map<std::string, Policy> policies_;
  Rebalancer default_policy_ = Rebalancer::by_default();
  std::set<std::uint64_t> stored_templates_;
};

}  // namespace allot::cluster
