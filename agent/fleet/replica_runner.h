#pragma once

#include "agent/eviction/event_log.h"
#include "agent/fleet/replica_set.h"
#include "agent/workloads/launcher.h"
#include "settings/sources.h"
#include "systemd/folder_watch.h"

namespace allot {

// Runs the hub's replicas as services, through the launcher.
class ReplicaRunner {
 public:
  // Finds those that an earlier agent with the same state directory started. `on_change` asks for
  // another pass.
  ReplicaRunner(EventLoop& loop, const Places& places, ServiceManager& manager, Launcher& launcher,
                const EventLog& events, Action on_change);

  // Stops the replicas of any workload that is not among these.
  void run(const Acceptances& acceptances, const std::string& workload_slice, Instant now);

  const ReplicaSets& sets() const { return sets_; }

 private:
  void note_ended(ReplicaSet& set, Instant now);
  void start(const Order& order, const std::string& workload_slice, ReplicaSet& set);
  void stop(const std::string& workload, const std::string& name);
  void weigh_tenants(const Acceptances& acceptances, const std::string& workload_slice);

  std::string root_;
  std::string mark_;  // begins the tokens of this agent's replicas; another's are left alone
  ServiceManager& manager_;
  Launcher& launcher_;
  const EventLog& events_;
  Action on_change_;
  Mailbox mailbox_;
  Timer wake_;
  FolderWatch units_;
  ReplicaSets sets_;
  std::map<std::string, Limits> weighed_;  // by tenant's slice
  int starting_ = 0;
};

}  // namespace allot
