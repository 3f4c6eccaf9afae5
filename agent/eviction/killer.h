#pragma once

#include "agent/workloads/launcher.h"

namespace allot::agent {

// Ends one victim at a time.
class Killer {
 public:
  virtual ~Killer() = default;

  // With a grace period, the victim gets SIGTERM first. `on_gone` runs once the victim is gone and
  // what it held has had time to show as free, or after a timeout if the victim survives SIGKILL.
  virtual void kill(const Workload& victim, Duration grace, Action on_gone) = 0;
  // Sends SIGKILL now, if that has not happened yet.
  virtual void end_grace_period() = 0;
  // True from `kill` until `on_gone` runs.
  virtual bool is_busy() const = 0;
};

// Kills every process of the victim's unit, and stops the unit so that Restart= does not bring it
// back.
class UnitKiller final : public Killer {
 public:
  UnitKiller(EventLoop& loop, cgroups::Machine machine, systemd::ServiceManager& systemd)
      : loop_(loop), machine_(std::move(machine)), systemd_(systemd) {}

  void kill(const Workload& victim, Duration grace, Action on_gone) override;
  void end_grace_period() override;
  bool is_busy() const override { return stage_ != Stage::kIdle; }

 private:
  enum class Stage { kIdle, kGracePeriod, kKilled, kSettling };

  void check();

  EventLoop& loop_;
  cgroups::Machine machine_;
  systemd::ServiceManager& systemd_;
  Timer check_{loop_, [this] { check(); }};
  Stage stage_ = Stage::kIdle;
  Workload victim_;
  Action on_gone_;
  Instant kill_at_;
};

}  // namespace allot::agent
