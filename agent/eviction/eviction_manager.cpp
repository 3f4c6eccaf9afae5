#include "agent/eviction/eviction_manager.h"

#include "lib/log/log.h"

namespace allot::agent {

using namespace std::chrono_literals;

// Grace periods and stalls advance with time alone, so they are sampled at least this often.
constexpr Duration kWhileMet = 1s;
// The same for victims that are dying, and for a slice that is at its tripwire.
constexpr Duration kWhileUrgent = 100ms;
// A new cgroup gets its controllers' files a moment after its folder.
constexpr Duration kAfterNewSlice = 50ms;

EvictionManager::EvictionManager(EventLoop& loop, StatsProvider& stats, Killer& killer,
                                 EventLog& events, Action on_change)
    : loop_(loop),
      stats_(stats),
      killer_(killer),
      events_(events),
      on_change_(std::move(on_change)),
      shortages_(loop, stats, events, on_change_),
      poll_(loop, [this] { poll(); }) {
  stats.on_workloads_changed = [this] { sample_and_evict(Scan::kIfOutdated); };
  stats.on_slice_replaced = [this] { poll_.fire_within(kAfterNewSlice); };
  stats.on_memory_event = [this] {
    sample_and_evict(Scan::kIfOutdated);
    return interval_.event_pause();
  };
}

void EvictionManager::configure(StatsTarget target, EvictionRules rules) {
  const bool is_new = rules.settings.dry_run != policy_.rules().settings.dry_run ||
                      target.slice != stats_.target().slice ||
                      target.scans != stats_.target().scans;
  if (is_new) policy_ = {};
  // The rules come before the first scan, so that it sees which shortages were already there.
  const bool has_new_rules = policy_.set_rules(std::move(rules));
  stats_.set_target(std::move(target));
  if (stats_.open_slice(is_new) || has_new_rules) refresh(Scan::kIfOutdated);
}

void EvictionManager::refresh(Scan scan) {
  sample_then(scan, [](bool /*scanned*/) {});
  if (policy_.needs_decision()) poll_.fire_in({});
}

// Reads a few counters, and takes a whole sample only if they or the time call for one.
void EvictionManager::poll() {
  poll_.fire_in(kWhileMet);  // in case reading the counters throws
  const bool is_timed = !policy_.thresholds_met().empty() ||
                        is_near_eviction_limit(policy_.rules(), policy_.sample()) ||
                        !policy_.victims().is_empty() || !last_error_.empty() ||
                        pressures() != announced_.pressures;
  const bool is_urgent =
      policy_.victims().has_any_dying() || policy_.tripwire().needs_frequent_samples();
  if (stats_.open_slice(false) || owes_scan_ || is_urgent || policy_.needs_decision() ||
      interval_.has_changed(counters_, stats_.read_counters()) ||
      (is_timed && loop_.now() - sampled_at_ >= kWhileMet)) {
    return sample_and_evict(Scan::kIfOutdated);
  }
  interval_.observe_no_change(loop_.now());
  policy_.observe_no_change(loop_.now());
  schedule_poll();
}

// The only path that evicts.
void EvictionManager::sample_and_evict(Scan scan) {
  sample_then(scan, [this](bool scanned) {
    if (!policy_.needs_decision()) return;
    if (!scanned && stats_.can_scan()) observe(policy_.sample(), true);
    for (const EvictionDecision& decision : policy_.decide_all(loop_.now())) carry_out(decision);
  });
}

void EvictionManager::sample_then(Scan scan, const std::function<void(bool)>& then) {
  const Outcome error = outcome_of([&] {
    counters_ = stats_.read_counters();
    sampled_at_ = loop_.now();
    const Sample sample = stats_.sample(policy_.rules(), policy_.workloads());
    const Amount resolution = policy_.resolution(kMemory);
    const bool is_outdated = stats_.is_scan_outdated(sample, resolution);
    const bool may_scan = stats_.until_next_scan() == Duration{} ||
                          interval_.is_nearing_limit(sample, policy_.sampled_memory_peak());
    const bool scans = stats_.can_scan() && (scan == Scan::kNow || (is_outdated && may_scan));
    owes_scan_ = is_outdated && !scans;
    if (!is_outdated) policy_.observe_no_change(sampled_at_);
    observe(sample, scans);
    then(scans);
  });
  if (error) policy_.observe_failure(loop_.now());
  if (error && error->what() != last_error_) {
    log(Severity::kError, fmt::format("cannot watch the workloads: {}", error->what()));
  }
  last_error_ = error ? error->what() : "";
  schedule_poll();

  announce();
}

void EvictionManager::announce() {
  const Sample& sample = policy_.sample();
  const SystemMemory system = sample.system.value_or(SystemMemory{});
  Summary summary{
      pressures(),
      policy_.pressures_for_admission(loop_.now()),
      problem().value_or(ConditionReason{}).message,
      policy_.tripwire().is_wanted(),
      !policy_.tripwire().is_wanted() && sample.reclaim_attempts,
      system.outside <= policy_.rules().reserved_memory,
      sample.is_system_overprotected ? system.system_slice.rounded_up_to(16_MiB) : Amount{},
      sample.slice.value_or(cgroups::MemoryUse{}).hugetlb};
  for (const Workload& workload : policy_.workloads()) summary.workloads.push_back(workload.id);
  if (std::exchange(announced_, summary) != summary) on_change_();
}

void EvictionManager::observe(Sample sample, bool with_scan) {
  std::optional<std::vector<Workload>> workloads;
  if (with_scan) {
    workloads = stats_.scan(policy_.rules(), policy_.workloads(), sample);
    owes_scan_ = false;
    if (const auto earlier = std::exchange(earlier_, std::nullopt)) policy_.restore_usage(*earlier);
  }
  policy_.observe(sample, std::move(workloads), loop_.now());
  interval_.observe(policy_.rules(), sample, policy_.resolution(kMemory), loop_.now());
  shortages_.end_all_but(policy_.thresholds_met());
  // A victim's memory has no owner for a moment as it dies.
  if (with_scan && !policy_.victims().has_any_dying()) shortages_.follow_unowned(unowned_memory());
}

UnownedMemory EvictionManager::unowned_memory() const {
  const Amount total =
      counted_as_unowned(policy_.unowned_memory(), !stats_.read_error(), shortages_.unowned());
  return {total, std::min(total, policy_.sample().slice.value_or(cgroups::MemoryUse{}).shared)};
}

void EvictionManager::carry_out(const EvictionDecision& decision) {
  if (!decision.victim) return shortages_.report(decision, unowned_memory());
  const Workload& victim = *decision.victim->workload;
  if (decision.ends_grace) {
    killer_.end_grace_period(victim.id);
    return log(Severity::kWarning, fmt::format("cutting short the grace period of {}: {}",
                                               victim.name, decision.met.summary));
  }
  const bool dry_run = policy_.rules().settings.dry_run;
  api::Event event =
      make_event(decision, dry_run ? api::kWouldEvict : api::kEvicted, loop_.clock());
  if (decision.met.resource == kMemory && !shortages_.unowned().is_zero()) {
    *event.mutable_message() +=
        "; " + describe_unowned(shortages_.unowned(), shortages_.unowned_holder());
  }
  const auto on_gone = [this] {
    stats_.invalidate_disk();
    sample_and_evict(Scan::kNow);
  };
  if (dry_run) {
    events_.add(event);
  } else {
    events_.add_eviction(event, victim, [&] { killer_.kill(victim, decision.grace, on_gone); });
  }
  on_change_();
}

void EvictionManager::schedule_poll() {
  const bool has_tripwire = policy_.rules().has_tripwire && policy_.tripwire().is_wanted();
  Duration wait = interval_.until_next_poll(!policy_.workloads().empty(), has_tripwire);
  if (!policy_.thresholds_met().empty() || !last_error_.empty()) wait = std::min(wait, kWhileMet);
  if (policy_.victims().has_any_dying() ||
      (policy_.tripwire().needs_frequent_samples() && last_error_.empty()))
    wait = std::min(wait, kWhileUrgent);
  if (owes_scan_) wait = std::min(wait, std::max<Duration>(stats_.until_next_scan(), 10ms));
  poll_.fire_in(wait);
}

std::map<ConditionType, std::string> EvictionManager::pressures() const {
  std::map<ConditionType, std::string> messages;
  for (const ConditionType condition : policy_.pressures(loop_.now())) {
    messages[condition] = shortages_.explain(condition, policy_);
  }
  return messages;
}

Availability EvictionManager::for_admission() const {
  return {.pressures = policy_.pressures_for_admission(loop_.now()),
          .unowned_memory = shortages_.unowned(),
          .unowned_holder = shortages_.unowned_holder()};
}

std::optional<ConditionReason> EvictionManager::problem() const {
  if (!last_error_.empty())
    return {{reasons::kReadingFailed, "nothing is evicted, because " + last_error_}};
  if (stats_.target().scans && !stats_.can_scan())
    return {{reasons::kReadingFailed, "nothing is evicted, because the slice cannot be watched"}};
  if (const auto error = stats_.read_error())
    return {{reasons::kWorkloadUnreadable, "some work cannot be measured or evicted: " + *error}};
  const auto survivor = policy_.victims().survivor(loop_.now());
  if (!survivor || policy_.rules().settings.dry_run) return std::nullopt;
  return {
      {reasons::kVictimStuck,
       fmt::format("{} has outlived SIGKILL, and what it holds is not freed; look for a process "
                   "in state D, as on a frozen or unreachable filesystem",
                   *survivor)}};
}

}  // namespace allot::agent
