#pragma once

#include "agent/workloads/workload.h"
#include "cgroups/machine.h"
#include "systemd/event_loop.h"
#include "systemd/service_manager.h"

namespace allot {

// Stops a workload's unit, in the system's manager or its user's.
void stop_workload(EventLoop& loop, ServiceManager& system, const Workload& workload, Done done);

// Ends one workload at a time, whole.
class Executioner {
 public:
  // `on_done` runs when the victim is gone and what it held has had time to show as free.
  Executioner(EventLoop& loop, Machine machine, ServiceManager& manager, Action on_done);

  bool is_busy() const { return victim_.has_value(); }
  // With a grace period the victim first gets SIGTERM.
  void evict(const Workload& victim, Duration grace);
  // Cuts a grace period short.
  void hurry();

 private:
  bool is_alive() const;
  void kill();
  void check();

  EventLoop& loop_;
  Machine machine_;
  ServiceManager& manager_;
  Action on_done_;
  Timer check_;
  std::optional<Workload> victim_;
  Instant kill_at_;
  bool killed_ = false;
  bool settling_ = false;
};

}  // namespace allot
