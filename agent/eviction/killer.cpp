#include "agent/eviction/killer.h"

#include <csignal>

#include "lib/log/log.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr Duration kCheckEvery = 20ms;
// A victim that is still there this long after SIGKILL is checked only this often.
constexpr Duration kCheckStuckEvery = 2s;

void log_failure(const Outcome& error) {
  if (error) log(Severity::kWarning, fmt::format("while evicting: {}", error->what()));
}

}  // namespace

void UnitKiller::kill(const Workload& victim, Duration grace, Action on_gone) {
  victims_[victim.id] = {victim, std::move(on_gone), loop_.now() + grace};
  check_.fire_within(kCheckEvery);
  if (grace == Duration{}) end_grace_period(victim.id);
  stop_workload(systemd_, victim, log_failure);  // This sends the SIGTERM.
}

void UnitKiller::end_grace_period(std::uint64_t id) {
  const auto found = victims_.find(id);
  if (found == victims_.end() || std::exchange(found->second.is_killed, true)) return;
  found->second.kill_at = loop_.now();
  // A new unit of the same name has another cgroup id, and must not be killed.
  const Workload& victim = found->second.workload;
  const cgroups::Cgroup cgroup = machine_.cgroup(victim.cgroup);
  if (cgroup.id() != id || cgroup.kill() || victim.manager) return;
  systemd_.kill(victim.unit, SIGKILL, log_failure);  // Linux before 5.14 has no cgroup.kill.
}

void UnitKiller::check() {
  check_.fire_in(kCheckStuckEvery);  // in case a reading throws
  std::vector<std::uint64_t> gone;
  for (const auto& [id, victim] : victims_) {
    const cgroups::Cgroup cgroup = machine_.cgroup(victim.workload.cgroup);
    if (cgroup.id() != id || !cgroup.is_populated()) {
      gone.push_back(id);
      continue;
    }
    if (loop_.now() >= victim.kill_at) end_grace_period(id);
    if (loop_.now() < victim.kill_at + kCheckStuckEvery) check_.fire_within(kCheckEvery);
  }
  // A callback may add another victim.
  for (const std::uint64_t id : gone) victims_.extract(id).mapped().on_gone();
  if (victims_.empty()) check_.cancel();
}

}  // namespace allot::agent
