#include "agent/enforcement/enforcer.h"
#include "agent/offline/offline.h"
#include "lib/files/files.h"
#include "systemd/bus_manager.h"

namespace allot::agent {
namespace {

constexpr Duration kSystemdTimeout = std::chrono::seconds{90};

// Runs `change` on the checkpoint that the agent left, and waits until systemd has made it.
void with_enforcer(const api::AgentPaths& paths,
                   const std::function<void(Enforcer&, PropertyCheckpoint&)>& change) {
  const Host host = Host::detect(paths);
  if (host.inability()) return;
  EventLoop loop;
  PropertyCheckpoint checkpoint{host.machine, paths.run_dir};
  const auto manager = systemd::connect_system_manager(loop);
  Timer unused_next_pass{loop, [] {}};
  BackgroundThread disk{loop};
  Enforcer enforcer{loop, host, *manager, checkpoint, disk, paths.state_dir, unused_next_pass};
  change(enforcer, checkpoint);
  if (!loop.run_until([&] { return !enforcer.is_busy(); }, kSystemdTimeout)) {
    throw failure("systemd does not answer");
  }
  loop.run_until_idle();
  if (const auto error = enforcer.last_error()) throw failure("{}", *error);
}

}  // namespace

void lift_tripwires(const api::AgentPaths& paths) {
  if (api::agent_is_running(paths.run_dir)) return;
  with_enforcer(paths, [](Enforcer& enforcer, auto& /*checkpoint*/) { enforcer.lift_tripwires(); });
}

std::vector<std::string> reset_limits(const api::AgentPaths& paths) {
  const api::RunDirLock lock{paths.run_dir};
  std::vector<std::string> changed;
  with_enforcer(paths, [&](Enforcer& enforcer, PropertyCheckpoint& checkpoint) {
    for (const auto& [cgroup, unit] : checkpoint.units()) {
      if (unit.is_managed()) changed.emplace_back(name_of(cgroup));
    }
    enforcer.apply({});
  });
  remove_if_present(paths.state_dir + "/settings.json");
  remove_if_present(paths.run_dir + "/bookings.json");
  remove_if_present(api::status_file_path(paths.run_dir));
  return changed;
}

}  // namespace allot::agent
