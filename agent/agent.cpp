#include "agent/agent.h"

#include "api/json.h"
#include "lib/files/files.h"
#include "lib/log/log.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// The longest that hotplug, or room for a shrink to go on, can go unnoticed.
constexpr Duration kTick = 15s;
// A pass reads every unit file, which is most of an idle agent's work. So while all is well, only
// every third tick makes one. Writes to the cgroups are noticed at once anyway.
constexpr unsigned kTicksPerPass = 3;
// CPU usage needs two samples, so the second comes early.
constexpr Duration kFirstTick = 1500ms;
constexpr Duration kAfterFailure = 2s;
constexpr Duration kStopTimeout = 5s;

// Tells eviction what each workload used when the previous agent last reported.
void restore_usage(const std::string& run_dir, EvictionManager& eviction) {
  api::NodeStatus last;
  api::from_json(read_if_present(api::status_file_path(run_dir)).value_or("{}"), last);
  EarlierUsage earlier;
  for (const auto& one : last.workloads()) earlier[one.unit()] = api::from_quantities(one.usage());
  if (!last.limits().empty()) eviction.restore_usage(std::move(earlier));
}

}  // namespace

Agent::Agent(EventLoop& loop, Host host, systemd::ServiceManager& systemd,
             const Arguments& arguments)
    : loop_(loop),
      host_(std::move(host)),
      paths_(api::read_agent_paths(arguments)),
      enforcer_(loop, host_, systemd, checkpoint_, disk_, paths_.state_dir, next_pass_),
      config_(
          loop, arguments, disk_,
          {[this](const Settings& settings) { return capacity_.read(settings, loop_.now()); },
           [this](const Settings& settings) { prerequisites_.check_slice(settings, loop_.now()); }},
          [this] { next_pass_.fire_in({}); }),
      killer_(loop, host_.machine, systemd),
      launcher_(systemd, scratch_, allocations_, host_.machine),
      hub_client_({loop, host_, paths_.state_dir, disk_, config_, allocations_, launcher_, events_},
                  std::bind_front(&Agent::refuse_if_evicting, this), request_pass_),
      status_({loop.clock(), host_.machine, state_, config_, eviction_, allocations_, hub_client_},
              disk_, paths_.state_dir) {
  // New settings are refused if a reporter cannot start. With settings that have worked before,
  // the agent starts anyway: a port that is taken must not leave the node without eviction.
  config_.check_first_settings(
      [this](const Settings& first) { publisher_.configure(first, OnFailure::kThrow); });
  publisher_.configure(config_.settings(), OnFailure::kReport);
  run_guarded([&] { restore_usage(paths_.run_dir, eviction_); });
  observe();
  update_admission();
  status_.sample_usage();
  config_.start();
  hub_client_.start();
  tick_.fire_in(kFirstTick);
}

void Agent::reconcile() {
  if (has_stopped()) return;
  next_pass_.cancel();
  // The first report waits briefly for allocatableFrom, so that it does not show a wrong figure.
  if (config_.awaits_outer_agent() && loop_.now() - started_at_ < kFirstTick) return;

  const auto was_not_ready = std::exchange(state_.not_ready, std::nullopt);
  state_.must_fit = config_.is_eviction_due();
  const Outcome error = outcome_of([this] {
    if (!eviction_.policy().tripwire().is_wanted()) enforcer_.lift_tripwires_in_kernel();
    if (enforcer_.is_waiting_for_systemd()) {
      // The units are changing, so they are not read. A new allocatable is reported all the same.
      state_.update_breakdown(config_.settings());
    } else {
      observe();
      enforce();
    }
    update_eviction();
    update_admission();
    if (state_.must_fit && has_settled() && eviction_.policy().has_shrunk_to_fit())
      config_.end_eviction();
    if (!state_.awaits_systemd_version()) hub_client_.reconcile(eviction_.policy().workloads());
    // Readings that have failed for long enough to lift the tripwire are no passing error.
    const auto blind = eviction_.problem();
    if (blind && blind->reason == reasons::kReadingFailed &&
        !eviction_.policy().tripwire().is_wanted())
      throw failure("{}", blind->message);
  });
  if (error) {
    if (!was_not_ready || was_not_ready->message != error->what())
      log(Severity::kError, error->what());
    state_.not_ready = {reasons::kReadingFailed, error->what()};
    next_pass_.fire_within(kAfterFailure);
    if (!enforcer_.is_busy() && !eviction_.policy().tripwire().is_wanted())
      enforcer_.lift_tripwires();
    update_admission();
  }
  publish();
  if (!error) launcher_.start_waiting();
}

// Reads what the machine offers, and whether allot may enforce on it.
void Agent::observe() {
  const Settings& settings = config_.settings();
  state_.capacity = capacity_.read(settings, loop_.now());
  state_.warning = capacity_.warning();
  state_.breakdown = divide_capacity(settings.policy, state_.capacity);
  auto unmet = prerequisites_.first_unmet(settings, loop_.now());
  state_.set_prerequisite(settings, unmet ? unmet : enforcer_.check_systemd_version());
  // The plan uses eviction's samples, so eviction must know the slice before the plan is made.
  update_eviction();
}

// What the running work and the system need from the limits.
WorkloadDemand Agent::observe_demand() const {
  const EvictionPolicy& policy = eviction_.policy();
  return {.memory_requests = amount_of(total_requests(policy.workloads()), kMemory),
          .memory_peak = policy.memory_peak(),
          .task_peak = policy.task_peak(),
          .pinned_cache = stats_.pinned_cache(),
          .must_fit = state_.must_fit && !config_.settings().eviction.dry_run,
          .wants_tripwire = policy.tripwire().is_wanted(),
          .hugepage_pools = state_.capacity.charged_hugepages,
          .hugepages_used = policy.sample().slice.value_or(cgroups::MemoryUse{}).hugetlb,
          .system = policy.sample().system};
}

void Agent::enforce() {
  if (state_.unmet_prerequisite) {
    state_.enforcement = {.problem = state_.unmet_prerequisite};
    // An empty plan gives back any limits that are set from before.
    if (!host_.inability() && !state_.awaits_systemd_version()) enforcer_.apply({});
    return;
  }
  const Settings& settings = config_.settings();
  const bool lowers_limits =
      enforcer_.inspect_units(settings, state_.breakdown, state_.capacity.charged_hugepages);
  if (enforcer_.confirm_unit_files()) {
    state_.enforcement.problem = {reasons::kApplying, "asking systemd which files it has loaded"};
    return;
  }
  // A scan of every workload is costly, and only a limit that is being lowered depends on it.
  if (lowers_limits) eviction_.refresh(Scan::kNow);
  const EnforcementPlan plan =
      plan_enforcement(settings, state_.breakdown, checkpoint_.units(), observe_demand());
  const auto problem = enforcer_.apply(plan);
  state_.enforcement = {plan, problem ? problem : plan.problem, enforcer_.read_back(plan)};
}

// Eviction and admission run between passes, so each pass gives them its latest figures.
void Agent::update_admission() { allocations_.set_offer(state_.offer(config_.settings())); }

void Agent::update_eviction() {
  eviction_.configure({state_.slice, state_.governs, state_.capacity},
                      eviction_rules(config_.settings(), state_.breakdown, state_));
}

void Agent::publish() {
  api::NodeStatus status = status_.build(publisher_.status(), publisher_.problems());
  status.mutable_evictions()->insert(events_.evictions().begin(), events_.evictions().end());
  status.set_repairs(enforcer_.repairs());
  hub_client_.report(status, state_.capacity);
  publisher_.publish(std::move(status));
}

void Agent::tick() {
  tick_.fire_in(kTick);
  enforcer_.allow_retry();
  config_.tick();
  publisher_.configure(config_.settings(), OnFailure::kReport);
  eviction_.refresh(Scan::kIfOutdated);
  bool needs_pass = true;
  run_guarded([&] {
    needs_pass = ++ticks_ % kTicksPerPass == 0 || state_.not_ready || state_.enforcement.problem ||
                 state_.is_shrinking_memory() ||
                 capacity_.has_changed(state_.capacity, config_.settings());
    status_.sample_usage();
    status_.record_history(kTick);
  });
  needs_pass ? reconcile() : publish();
}

const api::NodeStatus& Agent::refresh_status() {
  eviction_.refresh(Scan::kNow);
  status_.sample_usage();
  reconcile();
  return publisher_.status();
}

std::optional<std::string> Agent::reload() {
  config_.reload([this](const Settings& next) { publisher_.configure(next, OnFailure::kThrow); });
  reconcile();
  return config_.reload_problem();
}

void Agent::refuse_if_evicting(const Settings& settings) {
  eviction_.refresh(Scan::kIfOutdated);
  const Breakdown breakdown = divide_capacity(settings.policy, state_.capacity);
  const auto met = eviction_.policy().newly_met_under(eviction_rules(settings, breakdown, state_));
  if (met) throw bad_input("these settings would evict at once: {}", met->summary);
}

bool Agent::has_settled() const {
  const auto& problem = state_.enforcement.problem;
  return !publisher_.status().name().empty() && !enforcer_.is_busy() &&
         !(problem && problem->reason == reasons::kApplying);
}

void Agent::stop() {
  state_.not_ready = {reasons::kAgentStopped,
                      "allotd is not running; its limits stay, and nothing is evicted"};
  update_admission();
  const auto is_idle = [this] { return !enforcer_.is_busy(); };
  loop_.run_until(is_idle, kStopTimeout);
  enforcer_.lift_tripwires();
  loop_.run_until(is_idle, kStopTimeout);
  for (auto& [cgroup, limits] : state_.enforcement.in_kernel) limits.erase(Property::kMemoryHigh);
  publish();
  status_.save_history();
}

}  // namespace allot::agent
