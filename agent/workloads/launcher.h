#pragma once

#include <list>

#include "agent/workloads/allocations.h"
#include "agent/workloads/launch.h"
#include "agent/workloads/scratch_directories.h"

namespace allot::agent {

// Stops a workload's unit, in the system's manager or in its user's.
void stop_workload(systemd::ServiceManager& systemd, const Workload& workload, Done done);

// Admits workloads, and starts them as transient units. Everything happens on one thread, and a
// workload's requests count from the moment that it is admitted, so racing calls cannot overbook.
class SystemdLauncher final : public Launcher {
 public:
  SystemdLauncher(systemd::ServiceManager& systemd, ScratchDirectories& scratch,
                  Allocations& allocations, const cgroups::Machine& machine)
      : systemd_(systemd),
        scratch_(scratch),
        allocations_(allocations),
        machine_(machine),
        root_(machine.path("")) {}

  void launch(Launch launch) override;
  void stop(const Workload& workload, Done done) override {
    stop_workload(systemd_, workload, done);
  }
  void set_slice_limits(const std::string& slice, const Limits& limits, Done done) override {
    systemd_.set_limits(slice, limits, done);
  }
  bool is_name_in_use(const std::string& name) const override;
  bool has_unit(const std::string& unit) const override;
  std::map<std::string, Requests> launched() const override;

  // Starts the queued workloads that now fit, in order of arrival.
  void start_waiting();

 private:
  struct Waiting {
    Launch launch;
    std::string reason{};  // as last sent to its caller
  };

  Availability availability_for(const Launch& launch);
  bool is_started(const Launch& launch) const;
  bool is_empty_scope(const Launch& launch) const;
  api::RunProgress progress_of(const Launch& launch) const;
  void start(Launch launch);
  void finish(const Launch& launch, const Outcome& error);

  systemd::ServiceManager& systemd_;
  ScratchDirectories& scratch_;
  Allocations& allocations_;
  cgroups::Machine machine_;
  std::string root_;
  std::list<Waiting> waiting_;
};

}  // namespace allot::agent
