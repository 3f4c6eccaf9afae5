#include "agent/eviction/judge.h"

#include <array>
#include <functional>

#include "errors/error.h"

namespace allot {
namespace {

struct Watched {
  const char* resource;
  const char* signal;
  Amount finest;
};

constexpr std::array<Watched, 4> kWatched{{
    {kMemory, kMemoryAvailable, 16_MiB},
    {kPid, kPidAvailable, Amount{16}},
    {kStorage, kDiskAvailable, 16_MiB},
    {kInodes, kInodesFree, Amount{256}},
}};

std::vector<std::string> texts_of(const EvictionRules& rules) {
  std::vector<std::string> texts{std::to_string(rules.most_tasks.count())};
  for (const Thresholds* thresholds : {&rules.hard, &rules.settings.soft}) {
    for (const auto& [signal, threshold] : *thresholds) {
      texts.push_back(signal + threshold.value.text());
    }
  }
  return texts;
}

}  // namespace

bool Judge::set_rules(EvictionRules rules) {
  // A threshold that was moved past the present usage is nobody's fault.
  const bool changed = texts_of(rules) != texts_of(rules_);
  if (changed) blame_.clear();
  rules_ = std::move(rules);
  return changed;
}

Amount Judge::resolution(const std::string& resource) const {
  const Amount finest = std::ranges::find(kWatched, resource, &Watched::resource)->finest;
  // pid capacity is often millions, of which workloads use hundreds.
  if (resource == kPid) return finest;
  const Amount whole = amount_of(capacity_, resource);
  return std::max(finest,
                  (resource == kMemory ? rules_.memory_line.value_or(whole) : whole).percent(1));
}

Amount Judge::total(const std::string& resource) const {
  Amount sum;
  for (const Workload& workload : workloads_) sum += amount_of(workload.usage, resource);
  return sum;
}

void Judge::observe(const Readings& readings, std::optional<std::vector<Workload>> scan,
                    Instant now) {
  for (const Watched& watched : kWatched) {
    if (const auto gauge = readings.machine.find(watched.signal); gauge != readings.machine.end()) {
      capacity_[watched.resource] = gauge->second.capacity;
    }
  }
  Resources grew;
  if (scan) {
    workloads_ = std::move(*scan);
    for (auto& [resource, growth] : growth_) {
      grew[resource] = growth.observe(workloads_, resolution(resource), now);
    }
    unowned_memory_ = readings.slice_memory() - total(kMemory);
    std::erase_if(evicted_, [&](std::uint64_t id) {
      return std::ranges::count(workloads_, id, &Workload::id) == 0;
    });
  }
  assign_blame(readings, grew, now);

  standing_ = alarms_.update(rules_, readings, workloads_.size(), now);
  std::set<std::string> begun_outside;
  for (const Alarm& alarm : standing_) {
    // Between scans the workloads' growth is not known yet.
    if (begun_outside_.contains(alarm.key()) || (scan && !blame_[alarm.signal].is_on_workloads())) {
      begun_outside.insert(alarm.key());
    }
  }
  begun_outside_ = std::move(begun_outside);
}

void Judge::assign_blame(const Readings& readings, const Resources& grew, Instant now) {
  const auto observe = [&](const char* signal, const char* resource, Amount outside) {
    blame_[signal].observe(amount_of(grew, resource), outside, resolution(resource), now);
  };
  observe(kSliceMemory, kMemory, unowned_memory_);
  observe(kSlicePids, kPid, Amount{});
  const Resources inside{{kMemory, readings.slice_memory() - unowned_memory_},
                         {kPid, readings.slice_tasks.value_or(Amount{})},
                         {kStorage, total(kStorage)},
                         {kInodes, total(kInodes)}};
  for (const Watched& watched : kWatched) {
    const auto gauge = readings.machine.find(watched.signal);
    if (gauge == readings.machine.end()) continue;
    // Offset by the capacity, so that an estimate a little below zero is not cut off.
    const auto& [capacity, available] = gauge->second;
    observe(watched.signal, watched.resource,
            capacity + capacity - available - inside.at(watched.resource));
  }
}

std::set<std::string> Judge::pressures(Instant now) const {
  return alarms_.pressures(rules_.settings.transition, now);
}

std::vector<Candidate> Judge::candidates(const std::string& resource, bool growth_is_cause) const {
  std::vector<Candidate> found;
  for (const Workload& workload : workloads_) {
    const auto usage = workload.usage.find(resource);
    if (usage == workload.usage.end() || workload.booking.priority >= kCriticalPriority ||
        evicted_.contains(workload.id)) {
      continue;
    }
    found.push_back({&workload, usage->second, amount_of(workload.booking.requests, resource),
                     growth_.at(resource).score(workload.id, growth_is_cause)});
  }
  return found;
}

Verdict Judge::decide(const Alarm& alarm) const {
  const bool growth_is_cause =
      !alarm.is_shrink() && alarm.signal != kMemoryStall && !begun_outside_.contains(alarm.key());
  Verdict verdict{alarm, candidates(alarm.resource, growth_is_cause)};
  rank(verdict.ranking);
  const Amount noise = resolution(alarm.resource).percent(25);

  // What an earlier victim still holds is as good as free.
  Amount dying;
  for (const Workload& workload : workloads_) {
    if (evicted_.contains(workload.id)) dying += amount_of(workload.usage, alarm.resource);
  }
  if (dying >= alarm.wanted) {
    verdict.why_nobody = "a workload already chosen still holds enough";
    return verdict;
  }

  std::vector<Candidate> eligible = verdict.ranking;
  const bool past_share =
      alarm.is_shrink() || (alarm.signal == kSliceMemory && unowned_memory_ < noise);
  if (!past_share) {
    // The workloads together are within their share, so only one that took more than it asked for
    // can be at fault, and only if the shortage is their doing.
    const bool stalled = alarm.signal == kMemoryStall;
    const bool over_line = alarm.signal == kSliceMemory && alarm.deficit > unowned_memory_;
    if (!stalled && !over_line && !blame_.at(alarm.signal).is_on_workloads()) {
      verdict.why_nobody = "the workloads did not cause it";
      return verdict;
    }
    if (!over_line) std::erase_if(eligible, std::not_fn(&Candidate::is_over_request));
    if (!stalled && !over_line && begun_outside_.contains(alarm.key()) && !eligible.empty()) {
      // It began elsewhere, so only a workload that is making it worse answers for it.
      const Candidate worst = *std::ranges::max_element(eligible, {}, &Candidate::growth);
      eligible.assign(worst.growth.is_zero() ? 0 : 1, worst);
    }
  }
  const Amount wanted = std::max(alarm.wanted - dying, noise);
  verdict.victim = choose_victim(eligible, alarm.deficit - dying, wanted);
  if (!verdict.victim) verdict.why_nobody = "evicting would not relieve it";
  return verdict;
}

std::optional<Verdict> Judge::over_storage_limit() const {
  for (const Candidate& candidate : candidates(kStorage, false)) {
    const auto& limit = candidate.workload->booking.storage_limit;
    if (!limit || candidate.usage <= *limit) continue;
    Alarm alarm{.signal = kStorageLimit, .resource = kStorage, .due = true};
    alarm.summary = fmt::format("its scratch directory is past its limit of {}",
                                format_rounded(kStorage, *limit));
    alarm.readings = {{"usage", format_amount(kStorage, candidate.usage)},
                      {"limit", format_amount(kStorage, *limit)}};
    return Verdict{alarm, {candidate}, candidate};
  }
  return std::nullopt;
}

void Judge::note_eviction(std::uint64_t id) {
  evicted_.insert(id);
  alarms_.restart_stall();
}

}  // namespace allot
