#include "agent/eviction/alarms.h"

#include "agent/workloads/workload.h"
#include "errors/error.h"

namespace allot {
namespace {

// With no threshold set, a slice that is out of tasks is left alone this long, for a burst to pass.
constexpr Duration kOutOfTasksGrace = std::chrono::seconds{5};

Amount level(const Thresholds& thresholds, const std::string& signal, Amount capacity) {
  const auto found = thresholds.find(signal);
  return found == thresholds.end() ? Amount{} : found->second.value.of(capacity);
}

// One update.
class Review {
 public:
  Review(const EvictionRules& rules, const Readings& readings,
         const std::map<std::string, Instant>& before, Instant now)
      : rules_(rules), readings_(readings), before_(before), now_(now) {}

  void slice_memory() {
    if (!readings_.slice || !rules_.memory_line) return;
    const auto machine = readings_.machine.find(kMemoryAvailable);
    const Amount line = *rules_.memory_line;
    const Amount capacity = machine == readings_.machine.end() ? line : machine->second.capacity;
    const Amount used = readings_.slice_memory();
    const Amount reclaim = level(rules_.settings.minimum_reclaim, kMemoryAvailable, capacity);
    Alarm alarm{.signal = kSliceMemory, .resource = kMemory, .deficit = used - line};
    alarm.wanted = used - (line - reclaim);
    if (!stands(alarm)) return;
    alarm.summary = fmt::format("workloads use {} of memory and may use {}",
                                format_rounded(kMemory, used), format_rounded(kMemory, line));
    alarm.readings = {{"usage", format_amount(kMemory, used)},
                      {"allocatable", format_amount(kMemory, line)}};
    raise(std::move(alarm), {});
  }

  void machine(const std::string& signal, const std::string& resource) {
    const auto gauge = readings_.machine.find(signal);
    if (gauge == readings_.machine.end()) return;
    const auto& [capacity, available] = gauge->second;
    const Amount reclaim = level(rules_.settings.minimum_reclaim, signal, capacity);
    below({signal, resource}, available, level(rules_.hard, signal, capacity), reclaim, {});
    if (const auto grace = rules_.settings.soft_grace.find(signal);
        grace != rules_.settings.soft_grace.end()) {
      below({signal, resource, true}, available, level(rules_.settings.soft, signal, capacity),
            reclaim, grace->second);
    }
  }

  // The slice's own limit stops a fork bomb long before the machine runs out.
  void slice_tasks(std::size_t workloads) {
    const Amount limit = rules_.most_tasks;
    if (!readings_.slice_tasks || limit.is_unlimited()) return;
    const Amount available = limit - *readings_.slice_tasks;
    const Amount reclaim = level(rules_.settings.minimum_reclaim, kPidAvailable, limit);
    if (const Amount hard = level(rules_.hard, kPidAvailable, limit);
        !hard.is_zero() && hard < limit) {
      below({kSlicePids, kPid}, available, hard, reclaim, {});
    } else if (workloads > 1) {
      below({kSlicePids, kPid}, available, std::max(limit.percent(1), Amount{1}), reclaim,
            kOutOfTasksGrace);
    }
  }

  void shrink(const std::string& resource, Amount used) {
    const Amount allocatable = amount_of(rules_.must_fit, resource, Amount::unlimited());
    if (used <= allocatable) return;
    Alarm alarm{.signal = resource + kShrink, .resource = resource, .deficit = used - allocatable};
    alarm.wanted = alarm.deficit;
    alarm.summary =
        fmt::format("allocatable {} was lowered to {}, and workloads still use {}", resource,
                    format_rounded(resource, allocatable), format_rounded(resource, used));
    alarm.readings = {{"usage", format_amount(resource, used)},
                      {"allocatable", format_amount(resource, allocatable)}};
    raise(std::move(alarm), {});
  }

  void stall() {
    const double threshold = rules_.settings.stall_percent;
    if (threshold == 0 || readings_.stall.value_or(0) < threshold ||
        !is_near_line(rules_, readings_)) {
      return;
    }
    Alarm alarm{.signal = kMemoryStall, .resource = kMemory, .wanted = Amount{1}};
    alarm.summary =
        fmt::format("a workload waits for memory {:.0f}% of the time, with {} in use",
                    *readings_.stall, format_rounded(kMemory, readings_.slice_memory()));
    alarm.readings = {{"stall", fmt::format("{}%", *readings_.stall)},
                      {"threshold", fmt::format("{}%", threshold)},
                      {"usage", format_amount(kMemory, readings_.slice_memory())}};
    raise(std::move(alarm), rules_.settings.stall_period);
  }

  std::vector<Alarm> alarms;
  std::map<std::string, Instant> since;

 private:
  // Once raised, an alarm stands until the minimum reclaim is there too.
  bool stands(const Alarm& alarm) const {
    return !(before_.contains(alarm.key()) ? alarm.wanted : alarm.deficit).is_zero();
  }

  void below(Alarm alarm, Amount available, Amount threshold, Amount reclaim, Duration grace) {
    alarm.deficit = threshold - available;
    alarm.wanted = threshold + reclaim - available;
    if (threshold.is_zero() || !stands(alarm)) return;
    alarm.summary =
        fmt::format("{} is {}, against a {} threshold of {}", alarm.signal,
                    format_rounded(alarm.resource, available), alarm.soft ? "soft" : "hard",
                    format_rounded(alarm.resource, threshold));
    alarm.readings = {{"available", format_amount(alarm.resource, available)},
                      {"threshold", format_amount(alarm.resource, threshold)}};
    raise(std::move(alarm), grace);
  }

  void raise(Alarm alarm, Duration grace) {
    const auto earlier = before_.find(alarm.key());
    const Instant began = since[alarm.key()] = earlier == before_.end() ? now_ : earlier->second;
    alarm.due = now_ - began >= grace;
    alarms.push_back(std::move(alarm));
  }

  const EvictionRules& rules_;
  const Readings& readings_;
  const std::map<std::string, Instant>& before_;
  Instant now_;
};

}  // namespace

std::string condition_of(const std::string& resource) {
  return resource == kMemory ? "MemoryPressure" : resource == kPid ? "PIDPressure" : "DiskPressure";
}

bool is_near_line(const EvictionRules& rules, const Readings& readings) {
  return rules.memory_line && readings.slice_memory() >= rules.memory_line->percent(90);
}

std::vector<Alarm> Alarms::update(const EvictionRules& rules, const Readings& readings,
                                  std::size_t workloads, Instant now) {
  Review review{rules, readings, since_, now};
  review.slice_memory();
  review.machine(kMemoryAvailable, kMemory);
  review.stall();
  review.slice_tasks(workloads);
  review.machine(kPidAvailable, kPid);
  review.machine(kDiskAvailable, kStorage);
  review.machine(kInodesFree, kInodes);
  review.shrink(kMemory, readings.slice_memory());
  review.shrink(kPid, readings.slice_tasks.value_or(Amount{}));
  review.shrink(kStorage, readings.scratch);
  since_ = std::move(review.since);
  for (const std::string& condition : std::exchange(standing_, {})) last_seen_[condition] = now;
  for (const Alarm& alarm : review.alarms) {
    if (alarm.is_shrink()) continue;
    // A soft threshold raises its condition during its grace period too.
    if (alarm.due || alarm.soft) standing_.insert(condition_of(alarm.resource));
  }
  return std::move(review.alarms);
}

std::set<std::string> Alarms::pressures(Duration transition, Instant now) const {
  std::set<std::string> pressures = standing_;
  for (const auto& [condition, seen] : last_seen_) {
    if (now - seen < transition) pressures.insert(condition);
  }
  return pressures;
}

std::optional<Alarm> first_new_alarm(const EvictionRules& present, const EvictionRules& next,
                                     const Readings& readings, std::size_t workloads) {
  const auto alarms_under = [&](const EvictionRules& rules) {
    return rules.settings.dry_run ? std::vector<Alarm>{}
                                  : Alarms{}.update(rules, readings, workloads, {});
  };
  const std::vector<Alarm> known = alarms_under(present);
  for (const Alarm& alarm : alarms_under(next)) {
    if (std::ranges::count(known, alarm.key(), &Alarm::key) == 0) return alarm;
  }
  return std::nullopt;
}

}  // namespace allot
