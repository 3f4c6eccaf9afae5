#include "agent/eviction/thresholds.h"

namespace allot::agent {
namespace {

// With no threshold set, a slice that is out of tasks gets this long for a burst to pass.
constexpr Duration kOutOfTasksGrace = std::chrono::seconds{5};

// Compares one sample with each threshold, and collects those that are met.
class Comparison {
 public:
  Comparison(const EvictionRules& rules, const Sample& sample,
             const std::map<std::string, Instant>& met_before, Instant now)
      : rules_(rules), sample_(sample), met_before_(met_before), now_(now) {}

  void slice_memory(const std::optional<Throttle>& throttle) {
    if (!sample_.slice || !rules_.eviction_limit) return;
    const auto machine = sample_.machine.find(kMemoryAvailable);
    const Amount limit = *rules_.eviction_limit;
    const Amount capacity = machine == sample_.machine.end() ? limit : machine->second.capacity;
    const Amount used = sample_.slice_memory();
    const Amount reclaim =
        threshold_level(rules_.settings.minimum_reclaim, kMemoryAvailable, capacity);
    ThresholdMet met{Scope::kSlice, kSliceMemory, kMemory};
    if (!is_met(met, used - limit, used - (limit - reclaim))) {
      if (throttle) add_throttle(*throttle, limit);
      return;
    }
    met.summary = fmt::format("workloads use {} of memory and may use {}",
                              format_rounded(kMemory, used), format_rounded(kMemory, limit));
    add(std::move(met), {{"usage", used}, {"allocatable", limit}}, {});
  }

  void machine(const std::string& signal, const std::string& resource) {
    if (!sample_.machine.contains(signal)) return;
    const auto& [capacity, available] = sample_.machine.at(signal);
    const EvictionSettings& settings = rules_.settings;
    const Amount reclaim = threshold_level(settings.minimum_reclaim, signal, capacity);
    below({Scope::kMachine, signal, resource}, available,
          threshold_level(rules_.hard, signal, capacity), reclaim, {});
    if (!settings.soft_grace.contains(signal)) return;
    below({Scope::kMachine, signal, resource, true}, available,
          threshold_level(settings.soft, signal, capacity), reclaim,
          settings.soft_grace.at(signal));
  }

  // TasksMax stops a fork bomb long before the machine runs out of pids, so it needs its own check.
  void slice_tasks(std::size_t workloads) {
    const Amount limit = rules_.tasks_max;
    if (!sample_.slice_tasks || limit.is_unlimited()) return;
    const ThresholdMet met{Scope::kSlice, kSlicePids, kPid};
    const Amount available = limit - *sample_.slice_tasks;
    const Amount reclaim = threshold_level(rules_.settings.minimum_reclaim, kPidAvailable, limit);
    const Amount hard = threshold_level(rules_.hard, kPidAvailable, limit);
    if (!hard.is_zero() && hard < limit) {
      below(met, available, hard, reclaim, {});
    } else if (workloads > 1) {
      below(met, available, std::max(limit.percent(1), Amount{1}), reclaim, kOutOfTasksGrace);
    }
  }

  void shrink(const std::string& resource, Amount used) {
    const Amount allocatable = amount_of(rules_.must_fit, resource, Amount::unlimited());
    ThresholdMet met{Scope::kShrink, resource + kShrink, resource};
    if (!is_met(met, used - allocatable, used - allocatable)) return;
    met.summary =
        fmt::format("allocatable {} was lowered to {}, and workloads still use {}", resource,
                    format_rounded(resource, allocatable), format_rounded(resource, used));
    add(std::move(met), {{"usage", used}, {"allocatable", allocatable}}, {});
  }

  void stall() {
    const double threshold = rules_.settings.stall_percent;
    const double stall = sample_.stall.value_or(Stall{}).percent;
    if (threshold == 0 || stall < threshold || !is_near_eviction_limit(rules_, sample_)) return;
    ThresholdMet met{
        .scope = Scope::kStall, .signal = kMemoryStall, .resource = kMemory, .wanted = Amount{1}};
    met.summary = fmt::format("a workload waits for memory {:.0f}% of the time, with {} in use",
                              stall, format_rounded(kMemory, sample_.slice_memory()));
    met.readings = {{"stall", fmt::format("{}%", stall)},
                    {"threshold", fmt::format("{}%", threshold)}};
    add(std::move(met), {{"usage", sample_.slice_memory()}}, rules_.settings.stall_period);
    found.back().due &= sample_.stall.value_or(Stall{}).is_ongoing;
  }

  std::vector<ThresholdMet> found;
  std::map<std::string, Instant> met_since;

 private:
  void add_throttle(const Throttle& throttle, Amount limit) {
    const Amount held = limit + throttle.excess;
    ThresholdMet met{.scope = Scope::kThrottle,
                     .signal = kSliceMemory,
                     .resource = kMemory,
                     .deficit = throttle.deficit,
                     .wanted = std::max(throttle.deficit, kTripwireSwing)};
    met.summary =
        fmt::format("workloads hold {} of memory that the kernel cannot reclaim, and may use {}",
                    format_rounded(kMemory, held), format_rounded(kMemory, limit));
    add(std::move(met), {{"usage", held}, {"allocatable", limit}}, {});
  }

  // A threshold that was met before stays met until the minimum reclaim has been freed too.
  bool is_met(ThresholdMet& met, Amount deficit, Amount wanted) const {
    met.deficit = deficit;
    met.wanted = wanted;
    return !(met_before_.contains(met.key()) ? wanted : deficit).is_zero();
  }

  void below(ThresholdMet met, Amount available, Amount threshold, Amount reclaim, Duration grace) {
    if (threshold.is_zero() || !is_met(met, threshold - available, threshold + reclaim - available))
      return;
    met.summary = fmt::format("{} is {}, against a {} threshold of {}", met.signal,
                              format_rounded(met.resource, available), met.soft ? "soft" : "hard",
                              format_rounded(met.resource, threshold));
    add(std::move(met), {{"available", available}, {"threshold", threshold}}, grace);
  }

  void add(ThresholdMet met, const Resources& readings, Duration grace) {
    for (const auto& [name, value] : readings)
      met.readings[name] = format_amount(met.resource, value);
    const auto earlier = met_before_.find(met.key());
    const Instant since = earlier == met_before_.end() ? now_ : earlier->second;
    met_since[met.key()] = since;
    met.due = now_ - since >= grace;
    found.push_back(std::move(met));
  }

  const EvictionRules& rules_;
  const Sample& sample_;
  const std::map<std::string, Instant>& met_before_;
  Instant now_;
};

}  // namespace

Amount threshold_level(const Thresholds& thresholds, const std::string& signal, Amount capacity) {
  const auto found = thresholds.find(signal);
  return found == thresholds.end() ? Amount{} : found->second.value.of(capacity);
}

EvictionRules eviction_rules(const Settings& settings, const Breakdown& breakdown,
                             const NodeState& state) {
  EvictionRules rules{
      .hard = breakdown.eviction_hard, .settings = settings.eviction, .may_evict = state.governs};
  const Share& memory = breakdown.shares.at(kMemory);
  rules.allocatable_memory = memory.allocatable.value;
  rules.reserved_memory = memory.capacity.value - memory.allocatable.value -
                          threshold_level(rules.hard, kMemoryAvailable, memory.capacity.value) -
                          hugepage_total(breakdown.capacity());
  if (!state.governs) return rules;
  if (const EnforcementPlan& plan = state.enforcement.plan; plan.slice == state.slice) {
    rules.eviction_limit = plan.eviction_limit();
    if (rules.eviction_limit)
      rules.memory_gap = plan.memory.at(plan.slice).max - *rules.eviction_limit;
    rules.tasks_max = plan.tasks_max;
    rules.has_tripwire = plan.has_tripwire;
  }
  if (state.must_fit) rules.must_fit = breakdown.allocatable();
  // During a shrink the limits sit just above the work and squeeze its page cache. A stall is then
  // allot's own doing, and no reason to evict.
  if (state.is_shrinking_memory()) rules.settings.stall_percent = 0;
  return rules;
}

bool is_near_eviction_limit(const EvictionRules& rules, const Sample& sample) {
  return rules.eviction_limit && sample.slice_memory() >= rules.eviction_limit->percent(90);
}

std::vector<ThresholdMet> ThresholdTracker::update(const EvictionRules& rules, const Sample& sample,
                                                   std::size_t workloads, Instant now,
                                                   const std::optional<Throttle>& throttle) {
  Comparison compare{rules, sample, met_since_, now};
  compare.slice_memory(throttle);
  compare.machine(kMemoryAvailable, kMemory);
  compare.stall();
  compare.slice_tasks(workloads);
  compare.machine(kPidAvailable, kPid);
  compare.machine(kDiskAvailable, kStorage);
  compare.machine(kInodesFree, kInodes);
  compare.shrink(kMemory, sample.slice_memory());
  compare.shrink(kPid, sample.slice_tasks.value_or(Amount{}));
  compare.shrink(kStorage, sample.scratch);
  met_since_ = std::move(compare.met_since);
  for (const ConditionType condition : std::exchange(present_, {})) last_true_[condition] = now;
  for (const ThresholdMet& met : compare.found) {
    // A soft threshold sets its condition during its grace period too. A shrink sets none.
    if (met.scope != Scope::kShrink && (met.due || met.soft)) present_.insert(met.condition());
  }
  return std::move(compare.found);
}

Pressures ThresholdTracker::pressures(Duration transition, Instant now) const {
  Pressures pressures = present_;
  for (const auto& [condition, last] : last_true_) {
    if (now - last < transition) pressures.insert(condition);
  }
  return pressures;
}

}  // namespace allot::agent
