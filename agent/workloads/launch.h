#pragma once

#include "agent/workloads/workload.h"
#include "api/agent.pb.h"
#include "api/fields.h"
#include "systemd/service_manager.h"

namespace allot::agent {

// A workload to start: a job of `allot run`, or a replica of the hub's.
struct Launch {
  std::string name;
  Requests declared;
  Resources limits;
  std::optional<systemd::ServiceCommand>
      service{};  // without one, the process `pid` is moved into a scope
  pid_t pid = 0;
  uid_t uid = 0;  // with `gid`, the owner of its scratch directory
  gid_t gid = 0;
  std::string slice{};  // "" for the workload slice
  bool wait_for_room = false;

  std::function<bool()> is_cancelled = [] { return false; };
  // Called with the reason while the workload waits for room, and with its unit and scratch
  // directory once it has started.
  std::function<void(const api::RunProgress&)> on_progress = [](const api::RunProgress&) {};
  Done done{};
};

// Refuses a request that is malformed. The caller sets the callbacks.
Launch launch_of(const api::RunRequest& request);

// The unit that runs the workload. Its cpu and memory requests become CPUWeight and MemoryLow. Its
// cpu, memory and pid limits become CPUQuota, MemoryMax and TasksMax.
systemd::TransientUnit unit_of(const Launch& launch);
Limits unit_limits(const Resources& requests, const Resources& limits);

// The workload's oom_score_adj. It is lower for a larger memory request, so that the kernel's OOM
// killer prefers the workload that is most above its request. Critical workloads get the lowest.
int oom_score_adjust(const Requests& declared, Amount allocatable_memory);

// Starts and stops workloads' units. Every `done` runs on the event loop. That of a Launch may run
// before `launch` returns.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // Throws NoRoom if the workload is not admitted and does not wait for room.
  virtual void launch(Launch launch) = 0;
  virtual void stop(const Workload& workload, Done done) = 0;
  virtual void set_slice_limits(const std::string& slice, const Limits& limits, Done done) = 0;
  // Whether a workload of this name waits, is starting or has a unit.
  virtual bool is_name_in_use(const std::string& name) const = 0;
  virtual bool has_unit(const std::string& unit) const = 0;
  // By name, the requests of every workload that a launcher has started and that still has a unit.
  virtual std::map<std::string, Requests> launched() const = 0;
};

}  // namespace allot::agent
