#include "agent/eviction/eviction_policy.h"

#include "agent/workloads/workload_lister.h"

namespace allot::agent {
namespace {

struct TrackedResource {
  const char* resource;
  const char* machine_signal;
  Amount least_resolution;
};

constexpr std::array<TrackedResource, 4> kTracked{{
    {kMemory, kMemoryAvailable, 16_MiB},
    {kPid, kPidAvailable, Amount{16}},
    {kStorage, kDiskAvailable, 16_MiB},
    {kInodes, kInodesFree, Amount{256}},
}};

bool have_same_thresholds(const EvictionRules& left, const EvictionRules& right) {
  const auto text = [](const auto& entry) { return entry.first + entry.second.value.text(); };
  return left.tasks_max == right.tasks_max &&
         std::ranges::equal(left.hard, right.hard, {}, text, text) &&
         std::ranges::equal(left.settings.soft, right.settings.soft, {}, text, text);
}

}  // namespace

std::map<std::string, GrowthTracker> EvictionPolicy::growth_trackers() {
  std::map<std::string, GrowthTracker> trackers;
  for (const auto& [resource, signal, least] : kTracked)
    trackers.try_emplace(resource, resource, least.scaled(1, 16));
  return trackers;
}

bool EvictionPolicy::set_rules(EvictionRules rules) {
  // If a threshold is moved past the present usage, earlier growth is not what made it be met.
  const bool same_thresholds = have_same_thresholds(rules, rules_);
  if (!same_thresholds) causes_.clear();
  const bool changed = !same_thresholds || rules.eviction_limit != rules_.eviction_limit ||
                       rules.must_fit != rules_.must_fit;
  if (changed) without_victim_.clear();
  rules_ = std::move(rules);
  return changed;
}

void EvictionPolicy::restore_usage(const EarlierUsage& earlier) {
  for (auto& [resource, growth] : growth_) growth.restore_usage(earlier);
}

Amount EvictionPolicy::resolution(const std::string& resource) const {
  const Amount least =
      std::ranges::find(kTracked, resource, &TrackedResource::resource)->least_resolution;
  // A machine often has millions of pids, of which workloads use hundreds, so 1% is too coarse.
  if (resource == kPid) return least;
  const Amount whole = amount_of(capacity_, resource);
  return std::max(least,
                  (resource == kMemory ? rules_.eviction_limit.value_or(whole) : whole).percent(1));
}

void EvictionPolicy::observe_no_change(Instant now) {
  for (const char* resource : {kMemory, kPid}) growth_.at(resource).observe_no_change(now);
}

void EvictionPolicy::observe(const Sample& sample, std::optional<std::vector<Workload>> scan,
                             Instant now) {
  sample_ = sample;
  now_ = now;
  const bool is_stalling =
      sample.stall && sample.stall->percent >= rules_.settings.stall_percent / 2;
  stalling_since_ = is_stalling ? stalling_since_.value_or(now) : std::optional<Instant>{};
  for (const auto& [resource, signal, least] : kTracked) {
    if (sample.machine.contains(signal)) capacity_[resource] = sample.machine.at(signal).capacity;
  }
  Resources grew;
  if (scan) {
    workloads_ = std::move(*scan);
    has_undecided_scan_ = true;
    for (auto& [resource, growth] : growth_) {
      grew[resource] = growth.observe(workloads_, resolution(resource), now);
    }
    unowned_memory_ = sample.slice_memory() - total_usage(workloads_, kMemory);
  }
  victims_.observe(scan ? &workloads_ : nullptr, now);
  update_growth_causes(grew, now);

  update_tripwire(false, now);
  met_ = tracker_.update(rules_, sample, workloads_.size(), now, tripwire_.throttle());
  const auto has_passed = [&](const std::string& key) {
    return std::ranges::count(met_, key, &ThresholdMet::key) == 0;
  };
  std::erase_if(begun_outside_, has_passed);
  std::erase_if(without_victim_, has_passed);
  // Only a scan shows how much the workloads have grown, so only a scan can clear them.
  for (const ThresholdMet& met : met_) {
    if (scan && !causes_[met.signal].is_workloads()) begun_outside_.insert(met.key());
  }
}

void EvictionPolicy::update_growth_causes(const Resources& grew, Instant now) {
  const auto update = [&](const char* signal, const char* resource, Amount outside) {
    causes_[signal].observe(amount_of(grew, resource), outside, resolution(resource), now);
  };
  update(kSliceMemory, kMemory, unowned_memory_);
  update(kSlicePids, kPid, Amount{});
  const Resources inside{{kMemory, sample_.slice_memory() - unowned_memory_},
                         {kPid, sample_.slice_tasks.value_or(Amount{})},
                         {kStorage, total_usage(workloads_, kStorage)},
                         {kInodes, total_usage(workloads_, kInodes)}};
  for (const auto& [resource, signal, least] : kTracked) {
    if (!sample_.machine.contains(signal)) continue;
    // Usage outside is an estimate that can dip below zero, where an Amount would stop. Only its
    // changes matter, so the capacity is added to it.
    const auto& [capacity, available] = sample_.machine.at(signal);
    update(signal, resource, capacity + capacity - available - inside.at(resource));
  }
}

void EvictionPolicy::update_tripwire(bool is_unreadable, Instant now) {
  const bool has_no_victim = std::ranges::any_of(met_, [&](const ThresholdMet& met) {
    return met.signal == kSliceMemory && without_victim_.contains(met.key());
  });
  tripwire_.update({sample_, rules_.eviction_limit.value_or(Amount::unlimited()), rules_.memory_gap,
                    resolution(kMemory), is_unreadable, has_no_victim, !workloads_.empty()},
                   now);
}

// A pressure condition outlasts its cause, so that schedulers keep away for a while. Admission
// reopens as soon as usage could rise by a little without meeting a threshold.
Pressures EvictionPolicy::pressures_for_admission(Instant now) const {
  const Pressures reported = pressures(now);
  Pressures closing = tracker_.pressures({}, now);
  if (closing == reported) return closing;
  Sample higher = sample_;
  if (higher.slice) higher.slice->usage += resolution(kMemory);
  if (higher.slice_tasks) *higher.slice_tasks += resolution(kPid);
  for (const auto& [resource, signal, least] : kTracked) {
    if (const auto found = higher.machine.find(signal); found != higher.machine.end())
      found->second.available = found->second.available - resolution(resource);
  }
  for (const ThresholdMet& met :
       ThresholdTracker{}.update(rules_, higher, workloads_.size(), now)) {
    if (reported.contains(met.condition())) closing.insert(met.condition());
  }
  return closing;
}

std::optional<ThresholdMet> EvictionPolicy::newly_met_under(const EvictionRules& next) const {
  const auto met_under = [&](const EvictionRules& rules) {
    if (rules.settings.dry_run) return std::vector<ThresholdMet>{};
    return ThresholdTracker{}.update(rules, sample_, workloads_.size(), {});
  };
  const std::vector<ThresholdMet> known = met_under(rules_);
  for (const ThresholdMet& met : met_under(next)) {
    if (std::ranges::count(known, met.key(), &ThresholdMet::key) == 0) return met;
  }
  return std::nullopt;
}

bool EvictionPolicy::has_shrunk_to_fit() const {
  return rules_.eviction_limit <= std::max(amount_of(rules_.must_fit, kMemory), kLeastMemory) &&
         std::ranges::count(met_, Scope::kShrink, &ThresholdMet::scope) == 0;
}

// An urgent threshold waits only for victims that are about to free enough. Any other waits for all
// of them, so that those are evicted one at a time.
bool EvictionPolicy::is_decidable(const ThresholdMet& met) const {
  if (!met.due || (met.condition() == kDiskPressure && !sample_.is_disk_current)) return false;
  if (met.is_urgent() && met.scope != Scope::kStall)
    return victims_.held(met.resource).dying < met.wanted;
  return !victims_.has_any_dying() && !victims_.has_any_in_grace();
}

// A new threshold is decided at once. One that had no victim is decided again after each scan.
bool EvictionPolicy::needs_decision() const {
  const auto is_open = [&](const ThresholdMet& met) {
    return is_decidable(met) && (has_undecided_scan_ || !without_victim_.contains(met.key()));
  };
  return std::ranges::any_of(met_, is_open) || (has_undecided_scan_ && over_scratch_limit()) ||
         (unfreed_from_ && victims_.is_empty());
}

std::vector<EvictionDecision> EvictionPolicy::decide_all(Instant now) {
  has_undecided_scan_ = false;
  std::vector<EvictionDecision> decisions;
  const auto has_victim = [&] { return !decisions.empty() && decisions.back().victim; };
  for (const ThresholdMet& met : met_) {
    if (!is_decidable(met) || has_victim()) continue;
    if (!decisions.emplace_back(decide(met)).victim) without_victim_.insert(met.key());
  }
  if (const auto over = has_victim() ? std::nullopt : over_scratch_limit())
    decisions.push_back(*over);
  update_tripwire(false, now);
  if (has_victim()) {
    record_victim(decisions.back(), now);
  } else if (const auto unfreed = check_memory_was_freed()) {
    decisions.push_back(*unfreed);
  }
  return decisions;
}

void EvictionPolicy::record_victim(const EvictionDecision& decision, Instant now) {
  victims_.add(*decision.victim->workload, now + decision.grace, workloads_);
  tracker_.restart_stall();
  stalling_since_.reset();

  if (decision.met.resource == kMemory && !unfreed_from_ && !rules_.settings.dry_run) {
    unfreed_from_ =
        unowned_memory_ + std::max(decision.victim->usage.percent(50), resolution(kMemory));
  }
}

EvictionDecision EvictionPolicy::decide(const ThresholdMet& met) const {
  const auto cause = causes_.find(met.signal);
  return decide_victim(
      met, {.rules = rules_,
            .workloads = workloads_,
            .growth = growth_.at(met.resource),
            .victims = victims_,
            .now = now_,
            .resolution = resolution(met.resource),
            .unowned_memory = unowned_memory_,
            .began_outside = begun_outside_.contains(met.key()),
            .workloads_grew_last = cause != causes_.end() && cause->second.is_workloads(),
            .stalled_workload = sample_.stall.value_or(Stall{}).workload,
            .stalling_since = stalling_since_.value_or(now_),
            .throttled_since = tripwire_.throttle().value_or(Throttle{now_}).since});
}

std::optional<EvictionDecision> EvictionPolicy::over_scratch_limit() const {
  for (const Candidate& candidate : candidates_among(workloads_, victims_, growth_.at(kStorage))) {
    const auto& limit = candidate.workload->declared.storage_limit;
    if (!limit || candidate.usage <= *limit || victims_.contains(candidate.workload->id)) continue;
    ThresholdMet met{Scope::kScratchLimit, kStorageLimit, kStorage};
    met.summary = "its scratch directory is past its limit of " + format_rounded(kStorage, *limit);
    met.readings = {{"usage", format_amount(kStorage, candidate.usage)},
                    {"limit", format_amount(kStorage, *limit)}};
    return EvictionDecision{met, {candidate}, candidate};
  }
  return std::nullopt;
}

// Once the last victim has gone, this gives a decision without a victim if much of the victims'
// memory has outlived them, as files in tmpfs do, and no threshold would report that.
std::optional<EvictionDecision> EvictionPolicy::check_memory_was_freed() {
  if (!victims_.is_empty()) return std::nullopt;
  const auto unfreed_from = std::exchange(unfreed_from_, std::nullopt);
  const auto reports_it = [](const ThresholdMet& met) {
    return met.due && met.resource == kMemory;
  };
  if (!unfreed_from || unowned_memory_ < *unfreed_from || std::ranges::any_of(met_, reports_it))
    return std::nullopt;
  ThresholdMet met{Scope::kSlice, kSliceMemory, kMemory};
  met.summary = fmt::format("eviction freed little, and workloads still use {} of memory",
                            format_rounded(kMemory, sample_.slice_memory()));
  met.readings = {{"usage", format_amount(kMemory, sample_.slice_memory())}};
  return EvictionDecision{.met = met, .why_nobody = "they are back within the eviction limit"};
}

}  // namespace allot::agent
