#include "agent/eviction/eviction_policy.h"

namespace allot::agent {
namespace {

// The slice is never left stalled at the tripwire for longer than this, whatever the cause.
constexpr Duration kLongestAtTripwire = std::chrono::seconds{5};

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

Amount EvictionPolicy::total_usage(const std::string& resource) const {
  Amount sum;
  for (const Workload& workload : workloads_) sum += amount_of(workload.usage, resource);
  return sum;
}

void EvictionPolicy::observe(const Sample& sample, std::optional<std::vector<Workload>> scan,
                             Instant now) {
  sample_ = sample;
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
    unowned_memory_ = sample.slice_memory() - total_usage(kMemory);
    std::erase_if(evicted_,
                  [&](auto id) { return std::ranges::count(workloads_, id, &Workload::id) == 0; });
  }
  update_growth_causes(grew, now);

  met_ = tracker_.update(rules_, sample, workloads_.size(), now);
  const auto has_passed = [&](const std::string& key) {
    return std::ranges::count(met_, key, &ThresholdMet::key) == 0;
  };
  std::erase_if(begun_outside_, has_passed);
  std::erase_if(without_victim_, has_passed);
  // Only a scan shows how much the workloads have grown, so only a scan can clear them.
  for (const ThresholdMet& met : met_) {
    if (scan && !causes_[met.signal].is_workloads()) begun_outside_.insert(met.key());
  }
  update_tripwire(false, now);
}

void EvictionPolicy::update_growth_causes(const Resources& grew, Instant now) {
  const auto update = [&](const char* signal, const char* resource, Amount outside) {
    causes_[signal].observe(amount_of(grew, resource), outside, resolution(resource), now);
  };
  update(kSliceMemory, kMemory, unowned_memory_);
  update(kSlicePids, kPid, Amount{});
  const Resources inside{{kMemory, sample_.slice_memory() - unowned_memory_},
                         {kPid, sample_.slice_tasks.value_or(Amount{})},
                         {kStorage, total_usage(kStorage)},
                         {kInodes, total_usage(kInodes)}};
  for (const auto& [resource, signal, least] : kTracked) {
    if (!sample_.machine.contains(signal)) continue;
    // Usage outside is an estimate that can dip below zero, where an Amount would stop. Only its
    // changes matter, so the capacity is added to it.
    const auto& [capacity, available] = sample_.machine.at(signal);
    update(signal, resource, capacity + capacity - available - inside.at(resource));
  }
}

// The tripwire is given up when the slice is over its limit and nobody will be evicted, or has been
// over it or unreadable for too long. It returns once usage is clearly below the limit.
void EvictionPolicy::update_tripwire(bool is_unreadable, Instant now) {
  const Amount limit = rules_.eviction_limit.value_or(Amount::unlimited());
  if (is_unreadable || sample_.slice_memory() > limit) {
    if (!over_limit_since_) over_limit_since_ = now;
    wants_tripwire_ &=
        !without_victim_.contains(kSliceMemory) && now - *over_limit_since_ < kLongestAtTripwire;
  } else {
    over_limit_since_.reset();
    wants_tripwire_ |= sample_.slice_memory() + resolution(kMemory) <= limit || workloads_.empty();
  }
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

bool EvictionPolicy::is_decidable(const ThresholdMet& met) const {
  return met.due && (met.condition() != kDiskPressure || sample_.is_disk_current);
}

// A new threshold is decided at once. One that had no victim is decided again after each scan.
bool EvictionPolicy::needs_decision() const {
  const auto is_open = [&](const ThresholdMet& met) {
    return is_decidable(met) && (has_undecided_scan_ || !without_victim_.contains(met.key()));
  };
  return std::ranges::any_of(met_, is_open) || (has_undecided_scan_ && over_scratch_limit());
}

bool EvictionPolicy::is_hard_threshold_due() const {
  return std::ranges::any_of(met_, [&](const ThresholdMet& met) {
    return met.due && !met.soft && met.scope != Scope::kShrink &&
           !without_victim_.contains(met.key());
  });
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
  if (!has_victim()) return decisions;

  const Candidate& victim = *decisions.back().victim;
  record_eviction(victim.workload->id);
  if (decisions.back().met.resource == kMemory && !unfreed_from_ && !rules_.settings.dry_run) {
    unfreed_from_ = unowned_memory_ + std::max(victim.usage.percent(50), resolution(kMemory));
  }
  return decisions;
}

// Critical workloads and earlier victims are never candidates.
std::vector<Candidate> EvictionPolicy::candidates(const std::string& resource,
                                                  bool growth_is_cause) const {
  std::vector<Candidate> found;
  for (const Workload& workload : workloads_) {
    const auto usage = workload.usage.find(resource);
    if (usage == workload.usage.end() || workload.declared.priority >= kCriticalPriority ||
        evicted_.contains(workload.id)) {
      continue;
    }
    found.push_back({&workload, usage->second, amount_of(workload.declared.resources, resource),
                     growth_.at(resource).score(workload.id, growth_is_cause)});
  }
  return found;
}

// The first row that applies says who is eligible. choose_victim then takes the first of those in
// the ranking whose death would help, or nobody if all of them together would not.
//
//   situation                                               eligible
//   ------------------------------------------------------ ----------------------------------------
//   1. allot only reports on this node                      nobody
//   2. earlier victims still hold as much as is wanted      nobody
//   3. a shrink is due, or the workloads' own memory is     every candidate
//      above the eviction limit
//   4. a workload stalls                                    those above their request
//   5. the most recent growth was not the workloads'        nobody
//   6. the shortage began outside the workloads             of those above their request, the one
//                                                           that grows fastest, if any is growing
//   7. otherwise                                            those above their request
EvictionDecision EvictionPolicy::decide(const ThresholdMet& met) const {
  if (!rules_.may_evict) return {.met = met, .why_nobody = "allot only reports here"};
  const bool is_shrink = met.scope == Scope::kShrink;
  const bool is_stall = met.scope == Scope::kStall;
  const bool began_outside = begun_outside_.contains(met.key());
  EvictionDecision decision{met,
                            candidates(met.resource, !is_shrink && !is_stall && !began_outside)};
  rank(decision.ranking);
  const auto nobody = [&](const char* why) {
    decision.why_nobody = why;
    return decision;
  };

  Amount dying;
  for (const Workload& workload : workloads_) {
    if (evicted_.contains(workload.id)) dying += amount_of(workload.usage, met.resource);
  }
  if (dying >= met.wanted) return nobody("a workload already chosen still holds enough");

  const Amount noise = resolution(met.resource).percent(25);
  const bool is_own_memory =
      met.is_slice_memory() && (unowned_memory_ < noise || met.deficit > unowned_memory_);
  std::vector<Candidate> eligible = decision.ranking;
  if (!is_shrink && !is_own_memory) {
    if (!is_stall && !causes_.at(met.signal).is_workloads())
      return nobody("the workloads did not cause it");
    std::erase_if(eligible, std::not_fn(&Candidate::is_over_request));
    if (!is_stall && began_outside && !eligible.empty()) {
      const Candidate fastest = *std::ranges::max_element(eligible, {}, &Candidate::growth);
      eligible.assign(fastest.growth.is_zero() ? 0 : 1, fastest);
    }
  }
  decision.victim =
      choose_victim(eligible, met.deficit - dying, std::max(met.wanted - dying, noise));
  if (met.soft || is_shrink) decision.grace = rules_.settings.stop_grace;
  return decision.victim ? decision : nobody("evicting would not relieve it");
}

std::optional<EvictionDecision> EvictionPolicy::over_scratch_limit() const {
  for (const Candidate& candidate : candidates(kStorage, false)) {
    const auto& limit = candidate.workload->declared.storage_limit;
    if (!limit || candidate.usage <= *limit) continue;
    ThresholdMet met{Scope::kScratchLimit, kStorageLimit, kStorage};
    met.summary = "its scratch directory is past its limit of " + format_rounded(kStorage, *limit);
    met.readings = {{"usage", format_amount(kStorage, candidate.usage)},
                    {"limit", format_amount(kStorage, *limit)}};
    return EvictionDecision{met, {candidate}, candidate};
  }
  return std::nullopt;
}

void EvictionPolicy::record_eviction(std::uint64_t id) {
  evicted_.insert(id);
  tracker_.restart_stall();
}

std::optional<EvictionDecision> EvictionPolicy::check_memory_was_freed() {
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
