#pragma once

#include "agent/eviction/warden.h"
#include "agent/fleet/envoy.h"
#include "agent/report/conditions.h"
#include "agent/report/upstreams.h"
#include "agent/settings_desk.h"
#include "agent/usage/history.h"
#include "agent/usage/idle_room.h"
#include "agent/usage/meter.h"
#include "agent/workloads/launcher.h"
#include "agent/workloads/outside_bookings.h"

namespace allot {

// The reconcile loop: from settings and capacity to limits, and from what the kernel holds to a
// NodeStatus. Everything here runs on the event loop.
class Agent {
 public:
  // Throws on bad settings, before anything is enforced.
  Agent(EventLoop& loop, const Arguments& arguments, const Places& places);

  // Whether the first limits are in force, or known not to be coming.
  bool has_settled() const;
  bool can_enforce() const { return enforcer_.has_value(); }
  void reload();
  // Lifts the tripwire and reports that the agent is gone. The other limits stay.
  void stop();

  // With fresh readings.
  const api::NodeStatus& status();
  // What is needed to admit one more workload. Throws if units cannot be started here.
  Vacancy vacancy(bool for_unit);
  void reconcile();
  // Asks for a pass in a moment, so that a burst of changes makes one.
  void reconcile_soon();

  SettingsDesk& desk() { return desk_; }
  Upstreams& upstreams() { return upstreams_; }
  Envoy& envoy() { return envoy_; }
  Launcher& launcher() { return launcher_; }
  OutsideBookings& outside_bookings() { return outside_; }
  ServiceManager& manager() { return *manager_; }
  const EventLog& events() const { return events_; }
  const UseHistory& history() const { return history_; }

 private:
  void tick();
  void survey();
  Peaks measure_peaks();
  void enforce();
  EvictionRules rules_for(const Settings& settings, const Allocation& allocation) const;
  void order_warden();
  void refuse_if_evicting(const Settings& settings);
  void review_fleet();
  // With the room that is booked and has no unit.
  std::vector<Workload> with_bookings(std::vector<Workload> workloads) const;
  void sample();
  void publish();
  Health health(const std::vector<Workload>& workloads) const;
  bool governs() const;
  bool is_line_held() const;
  std::string measured_slice() const;

  EventLoop& loop_;
  Timer tick_;
  Timer reconcile_;
  FolderWatch limit_writes_;
  Survey survey_;
  Ledger ledger_;
  std::unique_ptr<ServiceManager> manager_;
  std::optional<Enforcer> enforcer_;
  Worker disk_;  // after the enforcer, whose files it writes to the last
  SettingsDesk desk_;
  EventLog events_;
  UseHistory history_;
  Scratch scratch_;
  Warden warden_;
  OutsideBookings outside_;
  Launcher launcher_;
  Upstreams upstreams_;
  Envoy envoy_;

  std::optional<int> systemd_version_;
  bool asking_version_ = false;
  Capacity capacity_;
  Allocation allocation_;
  std::optional<Shortfall> obstacle_;
  std::optional<Shortfall> not_ready_;
  Hold hold_;
  Meter meter_;
  Use use_;
  IdleRoom idle_;
  Instant started_at_ = monotonic_now();
  Instant recorded_at_ = started_at_;
  unsigned ticks_ = 0;
  bool stopping_ = false;
};

}  // namespace allot
