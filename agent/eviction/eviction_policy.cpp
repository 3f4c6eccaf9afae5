#include "agent/eviction/eviction_policy.h"

#include "agent/workloads/workload_lister.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// A stall, and throttling at the tripwire, show up to this long after the growth that caused them.
constexpr Duration kStallLag = 10s;
constexpr Duration kThrottleLag = 5s;
// A stall that has been below its threshold for longer than this was not set off by growth then.
constexpr Duration kLongestStallOnset = 30s;
// A workload that stalls sooner than this after its start never had room, so no growth is to blame.
constexpr Duration kSettledAfter = 15s;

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

// Ranks as growing those whose run of growth has reached `least` and went on after `time`, and no
// others. Returns those of them that are above their request, followed by the workload `also`.
std::vector<Candidate> blame_growth_after(Instant time, Amount least,
                                          std::vector<Candidate>& ranking,
                                          std::optional<std::uint64_t> also = {}) {
  for (Candidate& one : ranking)
    one.ranks_as_growing = one.growth.last_rise > time && one.growth.amount >= least;
  rank(ranking);
  std::vector<Candidate> blamed;
  std::ranges::copy_if(ranking, std::back_inserter(blamed), [&](const Candidate& one) {
    return one.is_over_request() && (one.ranks_as_growing || one.workload->id == also);
  });
  return blamed;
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
      grew[resource] = growth.observe(workloads_, sample.is_scan_whole, resolution(resource), now);
    }
    unowned_memory_ = sample.slice_memory() - total_usage(workloads_, kMemory);
  }
  victims_.observe(scan ? &workloads_ : nullptr, now);
  update_growth_causes(grew, now);

  update_tripwire(false, now);
  met_ = tracker_.update(rules_, sample, workloads_.size(), now,
                         tripwire_.throttled_since(now).has_value());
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
  tripwire_.update({sample_, rules_.eviction_limit.value_or(Amount::unlimited()),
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
  victims_.add(*decision.victim->workload, now + decision.grace);
  tracker_.restart_stall();
  stalling_since_.reset();
  usage_at_eviction_.clear();
  for (const Workload& one : workloads_) usage_at_eviction_[one.id] = one.usage;
  if (decision.met.resource == kMemory && !unfreed_from_ && !rules_.settings.dry_run) {
    unfreed_from_ =
        unowned_memory_ + std::max(decision.victim->usage.percent(50), resolution(kMemory));
  }
}

// Critical workloads and those that have had SIGKILL are never candidates.
//
// If growth has caused the shortage, somebody has grown. So unless a candidate above its request
// clearly grows, a first return towards an earlier peak ranks as growth. And if nobody at all is
// growing, so does the last rise.
std::vector<Candidate> EvictionPolicy::candidates(const std::string& resource,
                                                  bool growth_is_cause) const {
  const GrowthTracker& tracker = growth_.at(resource);
  std::vector<Candidate> found;
  for (const Workload& workload : workloads_) {
    const auto usage = workload.usage.find(resource);
    if (usage == workload.usage.end() || workload.declared.priority >= kCriticalPriority ||
        (victims_.contains(workload.id) && !victims_.is_in_grace(workload.id))) {
      continue;
    }
    found.push_back({&workload, usage->second, amount_of(workload.declared.resources, resource),
                     tracker.growth(workload.id)});
  }
  const auto clearly_grows = [least = resolution(resource)](const Candidate& one) {
    return one.is_over_request() && one.growth.is_growing && one.growth.amount >= least;
  };
  if (!growth_is_cause || std::ranges::any_of(found, clearly_grows)) return found;
  const auto last = tracker.last_to_rise();
  for (Candidate& one : found) {
    auto rise = tracker.first_regrowth(one.workload->id);
    if (!rise && last && last->first == one.workload->id) rise = last->second;
    if (!rise) continue;
    if (!one.ranks_as_growing || rise->amount > one.growth.amount) one.growth = *rise;
    one.ranks_as_growing = true;
  }
  return found;
}

// Those above their request that are growing, and have gained more than noise since the last
// eviction.
std::vector<Candidate> EvictionPolicy::grown_since_last_eviction(
    std::vector<Candidate> ranking, const std::string& resource) const {
  std::erase_if(ranking, [&](const Candidate& one) {
    const auto then = usage_at_eviction_.find(one.workload->id);
    const Amount before =
        then == usage_at_eviction_.end() ? Amount{} : amount_of(then->second, resource);
    return !one.is_over_request() || !one.ranks_as_growing ||
           one.usage - before < resolution(resource);
  });
  return ranking;
}

// A stall is blamed on those that grew as it began or since, and then on the workload that stalls.
std::vector<Candidate> EvictionPolicy::blamed_for_stall(std::vector<Candidate>& ranking) const {
  const std::uint64_t stalled = sample_.stall.value_or(Stall{}).workload;
  const Instant began = std::max(stalling_since_.value_or(now_),
                                 now_ - rules_.settings.stall_period - kLongestStallOnset);
  const bool had_room = began - kSettledAfter >= growth_.at(kMemory).first_seen(stalled);
  return blame_growth_after(had_room ? began - kStallLag : began + kStallLag, resolution(kMemory),
                            ranking, stalled);
}

// The first row that applies says who is eligible. `choose` then takes the first of those in the
// ranking whose death would help, or nobody if all of them together would not. From row 3 on, and
// except in row 6, a workload within its request is never eligible.
//
//   situation                                            eligible
//   --------------------------------------------------- -------------------------------------------
//   1. allot only reports on this node                   nobody
//   2. a dry run's victims hold as much as is wanted     nobody
//   3. a workload stalls                                 those whose growth caused that, and itself
//   4. victims that cannot die hold as much as is        those that have grown since that kill
//      wanted
//   5. the kernel cannot reclaim down to the tripwire    those that grew as that began, or since
//   6. a shrink is due, or the workloads' own memory is  every candidate
//      above the eviction limit
//   7. the most recent growth was not the workloads'     nobody
//   8. the shortage began outside the workloads          the one that has grown most, if any is
//                                                        growing
//   9. otherwise                                         all
EvictionDecision EvictionPolicy::decide(const ThresholdMet& met) const {
  if (!rules_.may_evict) return {.met = met, .why_nobody = "allot only reports here"};
  const bool is_shrink = met.scope == Scope::kShrink;
  const bool began_outside = begun_outside_.contains(met.key());
  const bool growth_is_cause = met.is_slice_memory() || (!is_shrink && !began_outside);
  EvictionDecision decision{met, candidates(met.resource, growth_is_cause)};
  rank(decision.ranking);
  const auto nobody = [&](const char* why) {
    decision.why_nobody = why;
    return decision;
  };
  HeldByVictims held = victims_.held(met.resource);
  const bool victims_hold_enough = held.dying + held.stuck >= met.wanted;
  const Amount noise = resolution(met.resource).percent(25);

  std::vector<Candidate> eligible = decision.ranking;
  if (rules_.settings.dry_run && victims_hold_enough) {
    return nobody("a workload already chosen still holds enough");
  }
  if (met.scope == Scope::kStall) {
    eligible = blamed_for_stall(decision.ranking);
  } else if (victims_hold_enough) {
    eligible = grown_since_last_eviction(decision.ranking, met.resource);
    const bool is_theirs = met.scope != Scope::kMachine || causes_.at(met.signal).is_workloads();
    if (eligible.empty() || !is_theirs || !met.is_urgent() || met.deficit.is_zero())
      return nobody("a workload already chosen still holds enough");
  } else if (met.scope == Scope::kThrottle) {
    eligible = blame_growth_after(tripwire_.throttled_since(now_).value_or(now_) - kThrottleLag,
                                  growth_.at(kMemory).noise(), decision.ranking);
  } else if (!is_shrink && !(met.is_slice_memory() && met.deficit > unowned_memory_)) {
    std::erase_if(eligible, std::not_fn(&Candidate::is_over_request));
    const bool has_other_cause = !met.is_slice_memory() || unowned_memory_ >= noise;
    if (has_other_cause && !causes_.at(met.signal).is_workloads())
      return nobody("the workloads did not cause it");
    if (has_other_cause && began_outside) {
      std::erase_if(eligible, [](const Candidate& one) { return !one.ranks_as_growing; });
      const auto grown = [](const Candidate& one) { return one.growth.amount; };
      if (!eligible.empty()) eligible = {*std::ranges::max_element(eligible, {}, grown)};
    }
  }
  choose(eligible, held, decision);
  return decision.victim ? decision : nobody("evicting would not relieve it");
}

// Where somebody must go, ending an earlier victim's grace period comes before a new eviction, if
// that frees enough.
void EvictionPolicy::choose(const std::vector<Candidate>& eligible, const HeldByVictims& held,
                            EvictionDecision& decision) const {
  const ThresholdMet& met = decision.met;
  const Amount freed = held.dying + held.stuck;
  const Amount needed = met.deficit - freed;
  decision.victim = choose_victim(
      eligible, needed, std::max(met.wanted - freed, resolution(met.resource).percent(25)));
  if (!decision.victim) return;
  for (const Candidate& one : decision.ranking) {
    if (victims_.is_in_grace(one.workload->id) && !one.usage.is_zero() && one.usage >= needed &&
        !victims_.is_in_grace(decision.victim->workload->id)) {
      decision.victim = one;
    }
  }
  decision.ends_grace = victims_.is_in_grace(decision.victim->workload->id);
  if (!met.is_urgent()) decision.grace = rules_.settings.stop_grace;
}

std::optional<EvictionDecision> EvictionPolicy::over_scratch_limit() const {
  for (const Candidate& candidate : candidates(kStorage, false)) {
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
