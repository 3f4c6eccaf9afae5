#pragma once

#include "agent/config/config_manager.h"
#include "agent/enforcement/prerequisites.h"
#include "agent/eviction/event_log.h"
#include "agent/hub_client/hub_connection.h"
#include "agent/hub_client/membership.h"
#include "agent/hub_client/replica_runner.h"
#include "lib/event/folder_watch.h"

namespace allot::agent {

// The node's side of a fleet. The hub sends a bundle: the settings and replicas for this node. The
// client stores the last bundle, applies it, and reports to the hub what came of it.
class HubClient {
 public:
  struct Parts {
    EventLoop& loop;
    const Host& host;
    const std::string& state_dir;
    BackgroundThread& disk;
    ConfigManager& config;
    Allocations& allocations;
    Launcher& launcher;
    const EventLog& events;
  };
  // `validate` refuses settings from the hub by throwing. `on_change` asks for a reconcile pass.
  HubClient(const Parts& parts, std::function<void(const Settings&)> validate, Action on_change);

  // Applies the stored bundle's settings, in case settings.json has lost them.
  void start();
  void join(std::vector<std::string> hubs, const std::string& token, const Done& done) {
    membership_.join(std::move(hubs), token, done);
  }
  // Also stops the hub's replicas, and drops its settings.
  void leave(Done done);

  // Admits the bundle's replicas beside the `running` workloads, and starts and stops them.
  void reconcile(const std::vector<Workload>& running);
  // Adds the bundle's state to `status`, and sends the hub a report with it.
  void report(api::NodeStatus& status, const Capacity& capacity);

  // Whether the node has joined a hub, or is meant to.
  bool has_hub() const { return membership_.is_member() || membership_.problem(); }
  // Why the node is not connected to the hub, or nothing if it is.
  std::optional<ConditionReason> problem() const;
  const std::string& settings_refusal() const { return stored_.settings_refusal(); }

 private:
  void connect();
  void on_message(const api::HubMessage& message);
  void apply_bundle(const api::Bundle& bundle);
  void apply_settings();
  void update_reserved();
  void save();

  Parts parts_;
  std::function<void(const Settings&)> validate_;
  Action on_change_;
  std::string path_;
  Membership membership_;

  api::StoredBundle stored_;
  std::string saved_bytes_;         // `stored_`, as it was last given to the disk thread
  api::BundleStatus acknowledged_;  // names the last bundle whose save has ended, even in failure
  DesiredByWorkload desired_;
  AdmittedByWorkload admitted_;
  bool is_admission_current_ = false;  // `admitted_` is for the present `desired_`
  Resources requested_locally_;

  ReplicaRunner runner_;
  Timer runner_timer_;
  std::optional<FolderWatch> ended_units_;

  TlsIdentity connected_as_;
  std::optional<api::HubDialer> dialer_;
  std::optional<HubConnection> connection_;
};

}  // namespace allot::agent
