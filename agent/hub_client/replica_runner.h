#pragma once

#include "agent/hub_client/replica_set.h"
#include "agent/workloads/launch.h"
#include "lib/event/event_loop.h"

namespace allot::agent {

// Runs the hub's replicas as services. It reaches the machine only through the Launcher, so tests
// can run it with a fake one.
class ReplicaRunner {
 public:
  // Says why the workload that was started with a token was evicted, if it was.
  using EvictionLookup = std::function<std::optional<std::string>(const std::string& token)>;

  // `on_count_changed` runs when the result of `reserved` may have changed.
  ReplicaRunner(const Clock& clock, Launcher& launcher, const std::string& state_dir,
                EvictionLookup eviction_of, Action on_count_changed);

  // Takes over the replicas that an earlier agent with the same state directory started.
  void adopt_running();
  // Starts and stops replicas to match `admitted`. Returns when it next needs to be called, or
  // Instant::max(). It also needs to be called whenever a unit has started or ended.
  Instant reconcile(const AdmittedByWorkload& admitted, const std::string& workload_slice);

  const ReplicaSets& sets() const { return sets_; }
  // The admitted replicas that have no unit at the moment, as one entry for each workload.
  std::vector<Workload> reserved(const AdmittedByWorkload& admitted) const;

 private:
  void record_ended(ReplicaSet& set);
  void start(const DesiredReplicas& desired, const std::string& workload_slice, ReplicaSet& set);
  void stop(const std::string& workload, const std::string& name);
  void set_tenant_weights(const AdmittedByWorkload& admitted, const std::string& workload_slice);

  const Clock& clock_;
  Launcher& launcher_;
  std::string token_prefix_;  // tells this agent's replicas from those of another on the machine
  EvictionLookup eviction_of_;
  Action on_count_changed_;
  ReplicaSets sets_;
  std::map<std::string, Limits> tenant_limits_;  // as last set, by the tenant's slice
  int starting_ = 0;
};

}  // namespace allot::agent
