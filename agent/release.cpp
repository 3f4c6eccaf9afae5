#include "agent/release.h"

#include "agent/run_folder.h"
#include "agent/survey.h"
#include "files/files.h"
#include "reporters/status_file.h"
#include "systemd/bus_manager.h"

namespace allot {
namespace {

constexpr Duration kPatience = std::chrono::seconds{90};

// Runs `change` on the ledger that the agent left, and waits for systemd.
void with_enforcer(const Places& places, const std::function<void(Enforcer&, Ledger&)>& change) {
  const Survey survey{places, Viewer::kThisProcess};
  if (!survey.can_enforce()) return;
  EventLoop loop;
  Ledger ledger{survey.machine(), places.run_dir};
  const auto manager = connect_system_manager(loop, [] {});
  std::optional<Enforcer> enforcer;
  Worker disk;
  enforcer.emplace(loop, *manager, ledger, disk, survey.machine(), places.state_dir, [] {});
  change(*enforcer, ledger);
  if (!loop.run_until([&] { return !enforcer->is_busy(); }, kPatience)) {
    throw failure("systemd does not answer");
  }
  if (const auto refusal = enforcer->refusal()) throw failure("{}", *refusal);
}

}  // namespace

void lift_tripwires(const Places& places) {
  if (agent_is_running(places.run_dir)) return;
  with_enforcer(places, [](Enforcer& enforcer, Ledger& /*ledger*/) { enforcer.lift_tripwires(); });
}

std::vector<std::string> release_everything(const Places& places) {
  const RunFolderClaim claim{places.run_dir};
  std::vector<std::string> released;
  with_enforcer(places, [&](Enforcer& enforcer, Ledger& ledger) {
    for (const auto& [cgroup, unit] : ledger.units()) {
      if (unit.is_held()) released.emplace_back(name_of(cgroup));
    }
    enforcer.apply({}, "");
  });
  remove_if_present(places.state_dir + "/settings.json");
  remove_if_present(places.run_dir + "/bookings.json");
  remove_if_present(status_file_path(places.run_dir));
  return released;
}

}  // namespace allot
