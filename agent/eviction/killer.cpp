#include "agent/eviction/killer.h"

#include <csignal>

#include "lib/log/log.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr Duration kCheckEvery = 20ms;
// Freed pages show up late; deciding sooner would evict twice for one shortage.
constexpr Duration kSettleTime = 100ms;
// A process that is stuck in the kernel must not hold up every later eviction.
constexpr Duration kDeathTimeout = 30s;

void log_failure(const Outcome& error) {
  if (error) log(Severity::kWarning, fmt::format("while evicting: {}", error->what()));
}

}  // namespace

void UnitKiller::kill(const Workload& victim, Duration grace, Action on_gone) {
  victim_ = victim;
  on_gone_ = std::move(on_gone);
  stage_ = Stage::kGracePeriod;
  kill_at_ = loop_.now() + grace;
  check_.fire_in(kCheckEvery);
  if (grace == Duration{}) end_grace_period();
  stop_workload(systemd_, victim, log_failure);  // This sends the SIGTERM.
}

void UnitKiller::end_grace_period() {
  if (stage_ != Stage::kGracePeriod) return;
  stage_ = Stage::kKilled;
  kill_at_ = loop_.now();
  // A new unit of the same name has another cgroup id, and must not be killed.
  const cgroups::Cgroup cgroup = machine_.cgroup(victim_.cgroup);
  if (cgroup.id() != victim_.id || cgroup.kill() || victim_.manager) return;
  systemd_.kill(victim_.unit, SIGKILL, log_failure);  // Linux before 5.14 has no cgroup.kill.
}

void UnitKiller::check() {
  if (stage_ == Stage::kSettling) {
    stage_ = Stage::kIdle;
    return std::exchange(on_gone_, nullptr)();
  }
  check_.fire_in(kCheckEvery);
  const cgroups::Cgroup cgroup = machine_.cgroup(victim_.cgroup);
  if (loop_.now() >= kill_at_ + kDeathTimeout || cgroup.id() != victim_.id ||
      !cgroup.is_populated()) {
    stage_ = Stage::kSettling;
    check_.fire_in(kSettleTime);
  } else if (loop_.now() >= kill_at_) {
    end_grace_period();
  }
}

}  // namespace allot::agent
