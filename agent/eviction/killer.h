#pragma once

#include "agent/workloads/launcher.h"

namespace allot::agent {

class Killer {
 public:
  virtual ~Killer() = default;

  // With a grace period, the victim gets SIGTERM first. `on_gone` runs once it has no processes.
  virtual void kill(const Workload& victim, Duration grace, Action on_gone) = 0;
  // Sends SIGKILL now to the victim with this id, if that has not happened yet.
  virtual void end_grace_period(std::uint64_t id) = 0;
};

// Kills every process of the victim's unit, and stops the unit so that Restart= does not bring it
// back.
class UnitKiller final : public Killer {
 public:
  UnitKiller(EventLoop& loop, cgroups::Machine machine, systemd::ServiceManager& systemd)
      : loop_(loop), machine_(std::move(machine)), systemd_(systemd) {}

  void kill(const Workload& victim, Duration grace, Action on_gone) override;
  void end_grace_period(std::uint64_t id) override;

 private:
  struct Victim {
    Workload workload;
    Action on_gone;
    Instant kill_at;
    bool is_killed = false;
  };

  void check();

  EventLoop& loop_;
  cgroups::Machine machine_;
  systemd::ServiceManager& systemd_;
  Timer check_{loop_, [this] { check(); }};
  std::map<std::uint64_t, Victim> victims_;
};

}  // namespace allot::agent
