#pragma once

#include "agent/fleet/hub_link.h"
#include "agent/fleet/membership.h"
#include "agent/fleet/replica_runner.h"
#include "agent/settings_desk.h"

namespace allot {

// The node's side of a fleet: it runs by the hub's last bundle, and tells the hub what came of it.
class Envoy {
 public:
  struct Parts {
    EventLoop& loop;
    const Places& places;
    Worker& disk;
    SettingsDesk& desk;
    ServiceManager& manager;
    Launcher& launcher;
    const EventLog& events;
    bool can_enforce;
  };
  // `try_out` may refuse settings from the hub. `on_change` asks for a pass.
  Envoy(const Parts& parts, std::function<void(const Settings&)> try_out, Action on_change);

  // Takes the last bundle's settings again, should the desk have lost them.
  void start();
  void join(std::vector<std::string> hubs, const std::string& token, const Done& done);
  // Also stops the hub's replicas, and drops its settings.
  void leave(Done done);

  // One pass. `room` counts only local work. `confines` is whether this agent can start services.
  void review(const Room& room, bool confines);
  // Room that is the hub's and that no unit holds at the moment, as workloads without a unit.
  std::vector<Workload> reservations() const;

  // Whether there is a hub to speak of, and what keeps the node from it.
  bool has_hub() const { return membership_.is_member() || membership_.problem(); }
  std::optional<Shortfall> problem() const;
  const std::string& settings_refusal() const { return stored_.settings_refusal(); }
  void describe(api::NodeStatus& status) const;
  void report(const api::NodeStatus& status, const Capacity& capacity);

 private:
  void connect();
  void hear(const api::HubMessage& message);
  void take(const api::Bundle& bundle);
  void take_settings();
  void save();

  Parts parts_;
  std::function<void(const Settings&)> try_out_;
  Action on_change_;
  std::string path_;
  Mailbox mailbox_;
  Membership membership_;

  api::StoredBundle stored_;
  std::string saved_;  // the bytes of what was last given to the disk
  api::BundleStatus acknowledged_;
  std::uint32_t received_ = 0;
  Orders orders_;
  Acceptances acceptances_;
  Resources local_;
  bool confines_ = false;
  bool is_reviewed_ = false;  // the acceptances are of the present orders
  std::optional<ReplicaRunner> runner_;

  TlsIdentity linked_as_;
  std::optional<Dialer> dialer_;
  std::optional<HubLink> link_;
};

}  // namespace allot
