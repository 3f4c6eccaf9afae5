#include "agent/eviction/executioner.h"

#include <csignal>

#include "systemd/bus_manager.h"
#include "systemd/journal.h"

namespace allot {
namespace {

using namespace std::chrono_literals;

constexpr Duration kCheckEvery = 20ms;
// Freed pages show up late; deciding sooner would evict twice for one shortage.
constexpr Duration kSettleTime = 100ms;
// A process stuck in the kernel must not hold up every later eviction.
constexpr Duration kLongestDeath = 30s;

void log_refusal(const Outcome& error) {
  if (error) log(Severity::kWarning, fmt::format("while evicting: {}", error->what()));
}

}  // namespace

void stop_workload(EventLoop& loop, ServiceManager& system, const Workload& workload, Done done) {
  if (!workload.manager) {
    system.stop(workload.unit, std::move(done));
    return;
  }
  // The connection lives until its one call has ended, and is closed outside its own callback.
  const std::shared_ptr<ServiceManager> user = connect_user_manager(loop, *workload.manager);
  user->stop(workload.unit, [&loop, user, done = std::move(done)](const Outcome& error) {
    loop.post([user] {});
    done(error);
  });
}

Executioner::Executioner(EventLoop& loop, Machine machine, ServiceManager& manager, Action on_done)
    : loop_(loop),
      machine_(std::move(machine)),
      manager_(manager),
      on_done_(std::move(on_done)),
      check_(loop, [this] { check(); }) {}

void Executioner::evict(const Workload& victim, Duration grace) {
  victim_ = victim;
  killed_ = settling_ = false;
  kill_at_ = monotonic_now() + grace;
  check_.fire_in(kCheckEvery);
  if (grace == Duration{}) kill();
  // A unit that was asked to stop is not brought back by Restart=.
  stop_workload(loop_, manager_, victim, log_refusal);
}

void Executioner::hurry() {
  if (!victim_ || killed_) return;
  kill_at_ = monotonic_now();
  kill();
}

// A new unit of the same name has another cgroup id.
bool Executioner::is_alive() const {
  const Cgroup cgroup = machine_.cgroup(victim_->cgroup);
  return cgroup.id() == victim_->id && cgroup.is_populated();
}

void Executioner::kill() {
  killed_ = true;
  const Cgroup cgroup = machine_.cgroup(victim_->cgroup);
  if (cgroup.id() != victim_->id || cgroup.kill() || victim_->manager) return;
  manager_.kill(victim_->unit, SIGKILL, log_refusal);  // Linux before 5.14 has no cgroup.kill.
}

void Executioner::check() {
  if (settling_) {
    victim_.reset();
    on_done_();
    return;
  }
  const Instant now = monotonic_now();
  check_.fire_in(kCheckEvery);
  if (now >= kill_at_ + kLongestDeath || !is_alive()) {
    settling_ = true;
    check_.fire_in(kSettleTime);
  } else if (now >= kill_at_ && !killed_) {
    kill();
  }
}

}  // namespace allot
