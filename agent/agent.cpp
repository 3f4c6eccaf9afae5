#include "agent/agent.h"

#include <sys/inotify.h>

#include "agent/report/describe.h"
#include "api/json.h"
#include "files/files.h"
#include "reporters/status_file.h"
#include "systemd/bus_manager.h"
#include "systemd/journal.h"

namespace allot {
namespace {

using namespace std::chrono_literals;

// Bounds how long hotplug, and a limit that can follow a shrink, go unnoticed.
constexpr Duration kTick = 15s;
// Reading every unit file is most of an idle agent's work, and writes to the cgroups are watched.
constexpr unsigned kTicksPerPass = 3;
// Bounds a fight with something that keeps rewriting a limit.
constexpr Duration kAfterWrite = 500ms;
// CPU use needs two samples.
constexpr Duration kFirstTick = 1500ms;
constexpr Duration kBurst = 20ms;
constexpr Duration kBetweenSteps = 200ms;
constexpr Duration kAfterFailure = 2s;
constexpr Duration kLongestStop = 5s;
constexpr int kOldestSystemd = 252;

// The last agent's report is only a hint, so one that cannot be read is passed over.
void recall_usage(const std::string& run_dir, Warden& warden) {
  const auto text = read_if_present(status_file_path(run_dir));
  if (!text) return;
  api::NodeStatus last;
  from_json(*text, last);
  EarlierUsage earlier;
  for (const api::Workload& one : last.workloads())
    earlier[one.unit()] = from_quantities(one.usage());
  if (!last.limits().empty()) warden.recall(std::move(earlier));
}

}  // namespace

Agent::Agent(EventLoop& loop, const Arguments& arguments, const Places& places)
    : loop_(loop),
      tick_(loop, [this] { tick(); }),
      reconcile_(loop, [this] { reconcile(); }),
      limit_writes_(
          loop, IN_CLOSE_WRITE,
          [this](std::string_view file) {
            if (std::ranges::count(all_properties(), file, &PropertyInfo::kernel_file) > 0) {
              reconcile_.fire_within(kAfterWrite);
            }
          }),
      survey_(places, Viewer::kThisProcess),
      ledger_(survey_.machine(), places.run_dir),
      manager_(connect_system_manager(loop, [this] { reconcile_.fire_within(kBetweenSteps); })),
      desk_(loop, arguments, places.state_dir, survey_, ledger_, disk_,
            [this] { reconcile_.fire_within({}); }),
      events_(disk_, places.state_dir),
      history_(disk_, places.state_dir),
      scratch_(loop, places.root, places.state_dir),
      warden_(loop, survey_.machine(), *manager_, scratch_, events_, places.state_dir,
              [this] { reconcile_soon(); }),
      outside_(places.run_dir),
      launcher_(
          *manager_, scratch_, places.root, [this] { return vacancy(true); },
          [this] { reconcile_soon(); }),
      upstreams_(loop, places, [this] { reconcile_soon(); }),
      envoy_(
          {loop, places, disk_, desk_, *manager_, launcher_, events_, survey_.can_enforce()},
          [this](const Settings& settings) { refuse_if_evicting(settings); },
          [this] { reconcile_soon(); }) {
  // With settings that have worked before, a port that is taken must not leave the node unguarded.
  if (desk_.is_untried()) upstreams_.configure(desk_.settings());
  upstreams_.configure_leniently(desk_.settings());
  if (survey_.can_enforce()) {
    enforcer_.emplace(loop, *manager_, ledger_, disk_, survey_.machine(), places.state_dir,
                      [this] { reconcile_.fire_within(hold_.more_steps ? kBetweenSteps : 0us); });
  }
  run_guarded([&] { recall_usage(places.run_dir, warden_); });
  survey();
  order_warden();
  sample();
  desk_.start();
  envoy_.start();
  tick_.fire_in(kFirstTick);
}

bool Agent::has_settled() const {
  return !upstreams_.status().name().empty() &&
         !(hold_.shortfall && hold_.shortfall->reason == kApplying) &&
         !(enforcer_ && enforcer_->is_busy());
}

void Agent::reload() {
  desk_.reload([this](const Settings& settings) { upstreams_.configure(settings); });
  reconcile();
}

void Agent::stop() {
  stopping_ = true;
  not_ready_ = {"AgentStopped", "allotd is not running; its limits stay, and nothing is evicted"};
  if (enforcer_) {
    const auto idle = [this] { return !enforcer_->is_busy(); };
    loop_.run_until(idle, kLongestStop);
    enforcer_->lift_tripwires();
    loop_.run_until(idle, kLongestStop);
    for (auto& [cgroup, limits] : hold_.in_kernel) limits.erase(Property::kMemoryHigh);
  }
  publish();
  history_.save();
}

void Agent::reconcile_soon() { reconcile_.fire_within(kBurst); }

const api::NodeStatus& Agent::status() {
  warden_.look(Warden::Scan::kNow);
  sample();
  reconcile();
  return upstreams_.status();
}

void Agent::tick() {
  tick_.fire_in(kTick);
  if (enforcer_) enforcer_->allow_retry();
  desk_.tick();
  upstreams_.configure_leniently(desk_.settings());
  warden_.look();
  bool steady = false;
  run_guarded([&] {
    steady = ++ticks_ % kTicksPerPass != 0 && !not_ready_ && !hold_.shortfall && !is_line_held() &&
             survey_.still_offers(capacity_, desk_.settings());
    sample();
    const Duration span = monotonic_now() - std::exchange(recorded_at_, monotonic_now());
    history_.record(system_use(use_, allocation_.capacity()), std::min(span, kTick), wall_now());
  });
  if (steady) {
    publish();
  } else {
    reconcile();
  }
}

void Agent::reconcile() {
  if (stopping_) return;
  reconcile_.cancel();
  // The first report should follow the outer agent's figure, which is usually there to be read.
  if (const auto& source = desk_.source_problem();
      source && source->reason == kNotHeardYet && monotonic_now() - started_at_ < kFirstTick) {
    return;
  }
  try {
    // While units are changing, looking at them would mislead. The figure is reported all the same.
    if (enforcer_ && (enforcer_->is_busy() || manager_->is_reloading())) {
      const Allocation before =
          std::exchange(allocation_, allocate(desk_.settings().policy, capacity_));
      if (before.allocatable() != allocation_.allocatable()) {
        hold_.shortfall = {kApplying, "waiting for systemd"};
      }
    } else {
      survey();
      order_warden();
      enforce();
      order_warden();
      if (desk_.is_eviction_due() && !is_line_held() && has_settled() &&
          std::ranges::none_of(warden_.judge().alarms(), &Alarm::is_shrink)) {
        desk_.end_eviction();
      }
    }
    not_ready_.reset();
    review_fleet();
  } catch (const Error& error) {
    if (!not_ready_ || not_ready_->message != error.what()) log(Severity::kError, error.what());
    not_ready_ = {"ReadingFailed", error.what()};
    reconcile_.fire_within(kAfterFailure);
    if (enforcer_ && !enforcer_->is_busy() && !warden_.wants_tripwire())
      enforcer_->lift_tripwires();
  }
  publish();
  if (!not_ready_) launcher_.admit_waiting();
}

void Agent::survey() {
  const Settings& settings = desk_.settings();
  capacity_ = survey_.capacity(settings, ledger_, monotonic_now());
  allocation_ = allocate(settings.policy, capacity_);
  obstacle_ = survey_.obstacle(settings, monotonic_now());
  if (obstacle_ || !enforcer_) return;
  if (!systemd_version_) {
    obstacle_ = {kApplying, "waiting for systemd to answer"};
    if (std::exchange(asking_version_, true)) return;
    manager_->ask_version([this](std::optional<int> version) {
      asking_version_ = false;
      systemd_version_ = version;
      reconcile_.fire_within(version ? 0s : kAfterFailure);
    });
  } else if (*systemd_version_ < kOldestSystemd) {
    obstacle_ = {"SystemdTooOld", fmt::format("enforcing needs systemd {} or later, and this is {}",
                                              kOldestSystemd, *systemd_version_)};
  }
}

bool Agent::governs() const {
  return !obstacle_ && desk_.settings().enforce.value.contains("pods");
}

bool Agent::is_line_held() const {
  return hold_.line > std::max(allocation_.shares.at(kMemory).allocatable.value, kLeastMemory);
}

std::string Agent::measured_slice() const {
  if (obstacle_ && obstacle_->reason == kKubeletRunning) return "/kubepods.slice";
  return slice_cgroup(desk_.settings().workload_slice.value);
}

Peaks Agent::measure_peaks() {
  warden_.look(Warden::Scan::kNow);
  const Amount tasks = warden_.readings().slice_tasks.value_or(Amount{});
  return {warden_.judge().memory_peak(), std::max(warden_.judge().task_peak(), tasks),
          warden_.pinned_cache()};
}

void Agent::enforce() {
  if (obstacle_) {
    hold_ = {.shortfall = obstacle_};
    if (enforcer_ && obstacle_->reason != kApplying) enforcer_->apply({}, "");
    return;
  }
  std::optional<Peaks> peaks;
  const auto measure = [&] {
    if (!peaks) peaks = measure_peaks();
    return *peaks;
  };
  const Load load{amount_of(total_requests(warden_.judge().workloads()), kMemory),
                  desk_.is_eviction_due() && !desk_.settings().eviction.dry_run,
                  warden_.wants_tripwire(), measure};
  hold_ = hold(desk_.settings(), allocation_, load, survey_.machine(), ledger_, *enforcer_);
  for (const auto& [cgroup, limits] : hold_.in_kernel) {
    limit_writes_.add(survey_.machine().cgroup(cgroup).folder());
  }
  if (hold_.more_steps) reconcile_.fire_within(kBetweenSteps);
}

EvictionRules Agent::rules_for(const Settings& settings, const Allocation& allocation) const {
  EvictionRules rules{allocation.eviction_hard, settings.eviction};
  if (!governs()) return rules;
  if (hold_.slice == measured_slice()) {
    rules.memory_line = hold_.line;
    rules.memory_gap = hold_.limit - hold_.line.value_or(Amount{});
    rules.most_tasks = hold_.most_tasks;
  }
  if (desk_.is_eviction_due()) rules.must_fit = allocation.allocatable();
  // A line that hugs the work squeezes its cache, and that must not become a reason to evict.
  if (is_line_held()) rules.settings.stall_percent = 0;
  return rules;
}

void Agent::order_warden() {
  warden_.order({measured_slice(), governs(), hold_.has_tripwire, capacity_,
                 rules_for(desk_.settings(), allocation_)});
}

void Agent::refuse_if_evicting(const Settings& settings) {
  warden_.look();
  const auto alarm = first_new_alarm(warden_.judge().rules(),
                                     rules_for(settings, allocate(settings.policy, capacity_)),
                                     warden_.readings(), warden_.judge().workloads().size());
  if (alarm) throw bad_input("these settings would evict at once: {}", alarm->summary);
}

void Agent::review_fleet() {
  // Until systemd has answered, it is not known whether replicas can run.
  if (obstacle_ && obstacle_->reason == kApplying) return;
  std::vector<Workload> local = outside_.workloads();
  std::ranges::copy_if(warden_.judge().workloads(), std::back_inserter(local),
                       [](const Workload& one) { return one.booking.replica_hash == 0; });
  Room room{allocation_.allocatable(), total_requests(local)};
  for (const auto& [condition, message] : warden_.pressures()) room.pressures.insert(condition);
  envoy_.review(room, governs());
}

std::vector<Workload> Agent::with_bookings(std::vector<Workload> workloads) const {
  std::ranges::move(outside_.workloads(), std::back_inserter(workloads));
  std::ranges::move(envoy_.reservations(), std::back_inserter(workloads));
  return workloads;
}

void Agent::sample() {
  use_ = meter_.sample(survey_.machine(), measured_slice(), capacity_, warden_.readings(),
                       monotonic_now());
  idle_.observe(use_.machine, monotonic_now());
}

Vacancy Agent::vacancy(bool for_unit) {
  if (not_ready_) throw failure("the node is not ready: {}", not_ready_->message);
  if (for_unit && !governs()) {
    throw failure("this agent confines no workloads, so it starts none: {}",
                  obstacle_ ? obstacle_->message : "enforceNodeAllocatable does not list pods");
  }
  Vacancy now{.workloads = with_bookings(warden_.bookings()),
              .slice = desk_.settings().workload_slice.value};
  now.room = {allocation_.allocatable(), total_requests(now.workloads)};
  for (const auto& [condition, message] : warden_.pressures()) now.room.pressures.insert(condition);
  return now;
}

Health Agent::health(const std::vector<Workload>& workloads) const {
  Health health{not_ready_, hold_.shortfall};
  if (const auto& refused = desk_.reload_problem()) {
    health.settings_problem = {"Refused", *refused + "; the last good settings stay"};
  } else if (!envoy_.settings_refusal().empty()) {
    health.settings_problem = {"Refused",
                               envoy_.settings_refusal() + "; the hub's last good settings stay"};
  } else if (!allocation_.misfits.empty()) {
    health.settings_problem = {"CapacityFell",
                               "allocatable is clamped: " + allocation_.misfits[0].message};
  } else if (desk_.source_problem() && desk_.source_problem()->reason == "Refused") {
    health.settings_problem = desk_.source_problem();
  }
  health.pressures = warden_.pressures();
  health.allocatable = allocation_.allocatable();
  health.requested = total_requests(workloads);
  const Readings& readings = warden_.readings();
  if (governs()) {
    health.memory_line = hold_.line;
    health.needed = {{kPid, readings.slice_tasks.value_or(Amount{})}, {kStorage, readings.scratch}};
    if (is_line_held()) {
      health.needed[kMemory] =
          std::max(warden_.judge().sampled_memory_peak(), readings.slice_memory());
    }
  }
  health.links = upstreams_.problems();
  if (!desk_.settings().allocatable_from.empty())
    health.links["SourceFollowed"] = desk_.source_problem();
  if (envoy_.has_hub()) health.links["HubConnected"] = envoy_.problem();
  return health;
}

void Agent::publish() {
  const std::vector<Workload> workloads = with_bookings(warden_.judge().workloads());
  Resources usage = use_.workloads;
  const Readings& readings = warden_.readings();
  if (readings.slice) usage[kMemory] = readings.slice_memory();
  if (readings.slice_tasks) usage[kPid] = *readings.slice_tasks;
  if (governs()) usage[kStorage] = readings.scratch;

  api::NodeStatus status;
  describe_allocation(desk_.settings(), capacity_, allocation_, status);
  if (survey_.note()) status.add_warnings(*survey_.note());
  describe_limits(hold_.in_kernel, status);
  describe_workloads(workloads, usage, status);
  describe_conditions(health(workloads), upstreams_.status(), wall_now(), status);
  // Nobody is left to take an offer back.
  *status.mutable_idle() = to_quantities(
      idle_.offer(allocation_.capacity(), not_ready_ ? Resources{} : allocation_.allocatable(),
                  desk_.settings().idle_margin_percent));
  status.mutable_evictions()->insert(events_.evictions().begin(), events_.evictions().end());
  if (enforcer_) status.set_repairs(static_cast<std::uint32_t>(enforcer_->repairs()));
  envoy_.describe(status);
  envoy_.report(status, capacity_);
  upstreams_.publish(std::move(status));
}

}  // namespace allot
