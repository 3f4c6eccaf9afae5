#include "agent/eviction/growth_history.h"

#include <algorithm>
#include <span>

#include "agent/eviction/sample.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// This bounds a workload's history. Older bursts are merged or forgotten.
constexpr std::size_t kMostBursts = 32;
// A pause as short as this can fall between the polls.
constexpr Duration kUnnoticedPause = 250ms;
// Any program may pause this long, as when it waits for a CPU.
constexpr Duration kShortPause = 1s;
// Slow growth shows only every so often, so it is not taken to have stopped sooner than this.
constexpr Duration kSlowRunPause = 3s;
// A leak can be held up for this long, as while the kernel reclaims for it.
constexpr Duration kLongestHoldUp = 4s;
// A single pause of more than this ends a run. If there are several, it may be a leak in steps.
constexpr Duration kLongPause = 10s;
// Growth from before a pause of more than this is forgotten.
constexpr Duration kLongestPause = 10min;
// Growth that happened while allotd was not running is assumed to have taken this long.
constexpr Duration kAssumedOutage = 10s;

// One burst, or several in a row.
using Run = std::span<const Burst>;

Amount total(Run run) {
  Amount sum;
  for (const Burst& burst : run) sum += burst.amount;
  return sum;
}

Duration length(Run run) { return run.back().last_rise - run.front().began_after; }

// The time for which the workload was seen to be still between two bursts.
Duration pause_between(const Burst& before, const Burst& after) {
  return after.began_after - before.last_rise;
}

// A workload that was seen to be still may have stayed so until the next scan that saw it rise.
Duration longest_possible_pause(const Burst& before, const Burst& after) {
  if (pause_between(before, after) <= Duration{}) return {};
  return after.first_rise - before.last_rise;
}

// Drops the beginning of a run if it is less than half as large as the rest, and the pause after it
// lasted longer than the rest did. For example, 5Mi, a pause of a minute and then 300Mi in two
// seconds count as 300Mi in two seconds.
Run without_small_beginning(Run run) {
  for (std::size_t first = run.size() - 1; first > 0; --first) {
    const Run rest = run.subspan(first);
    if (pause_between(run[first - 1], run[first]) > std::max(length(rest), kShortPause) &&
        total(run.first(first)) < total(rest).percent(50))
      return rest;
  }
  return run;
}

// Returns the fewest last bursts that make up this percentage of the run.
Run last_part(Run run, std::int64_t percent) {
  Amount left = total(run).percent(percent);
  std::size_t count = 0;
  do {
    left = left - run[run.size() - ++count].amount;
  } while (!left.is_zero());
  return run.last(count);
}

// How much the run would grow in `time`, at the pace of its last third. Each burst's time includes
// the pause before it.
Amount expected_in(Run run, Duration time) {
  const Run counted = without_small_beginning(run);
  const Run recent = last_part(counted, 33);
  const Duration took = recent.size() == counted.size()
                            ? length(recent)
                            : recent.back().last_rise - std::prev(recent.begin())->last_rise;
  return total(recent).scaled(time.count(), std::max<Duration>(took, 1ms).count());
}

// The second longest pause in the last 60% of the run. The longest may have been an accident.
Duration usual_pause(Run run) {
  const Run recent = last_part(run, 60);
  Duration longest{};
  Duration second{};
  for (std::size_t index = 1; index < recent.size(); ++index) {
    const Duration pause = pause_between(recent[index - 1], recent[index]);
    second = std::max(second, std::min(longest, pause));
    longest = std::max(longest, pause);
  }
  return second;
}

// A program that has loaded its data often still creeps upwards. `later` is taken for that if it
// grows at less than a twentieth of the pace of `earlier`.
bool is_creep(Run earlier, Run later) {
  const Duration took = later.back().last_rise - later.front().first_rise + kUnnoticedPause;
  return total(later) < expected_in(earlier, took).percent(5);
}

// Whether `later` is enough to show that `earlier` had not ended. Either of these is:
//   - half of what `earlier` would have added by now, had it not paused;
//   - half as much as `earlier`, and faster than a creep.
bool makes_up_for_pause(Run earlier, Run later) {
  const Amount expected = expected_in(earlier, later.back().last_rise - earlier.back().last_rise);
  return total(later) >= expected.percent(50) ||
         (total(later) >= total(earlier).percent(50) && !is_creep(earlier, later));
}

// Whether `earlier` was only held up: every pause since has been short, and `later` is faster than
// a creep. Growth at start-up is expected to end, so it is allowed a shorter pause, and is judged
// by the longest that it may have paused.
bool was_held_up(Run earlier, Run later) {
  const bool is_start_up = without_small_beginning(earlier).front().is_start_up;
  const Duration for_start_up = std::clamp(length(earlier) / 3, kShortPause, kLongestHoldUp);
  const auto is_too_long = [&](const Burst& before, const Burst& after) {
    return is_start_up ? longest_possible_pause(before, after) > for_start_up
                       : pause_between(before, after) > kLongestHoldUp;
  };
  const Run since{std::prev(earlier.end()), later.end()};
  return std::ranges::adjacent_find(since, is_too_long) == since.end() && !is_creep(earlier, later);
}

// Joins the last run to the one before it, for as long as `belong_together` holds for the two.
void join_last(std::vector<Run>& runs, const std::predicate<Run, Run> auto& belong_together) {
  while (runs.size() > 1 && belong_together(runs[runs.size() - 2], runs.back())) {
    const Run later = runs.back();
    runs.pop_back();
    runs.back() = {runs.back().begin(), later.end()};
  }
}

std::vector<Run> runs_in(const std::vector<Burst>& bursts) {
  int long_pauses = 0;
  for (std::size_t index = 1; index < bursts.size(); ++index) {
    if (pause_between(bursts[index - 1], bursts[index]) > kLongPause) ++long_pauses;
  }
  const auto is_one_run = [&](Run earlier, Run later) {
    return (long_pauses > 1 || pause_between(earlier.back(), later.front()) <= kLongPause) &&
           makes_up_for_pause(earlier, later);
  };
  std::vector<Run> runs;
  for (const Burst& burst : bursts) {
    runs.emplace_back(&burst, 1);
    join_last(runs, is_one_run);
  }
  return runs;
}

Growth growth_of(Run run) {
  const Run counted = without_small_beginning(run);
  const Burst& first = counted.front();
  return {total(counted), first.is_timed ? std::optional{first.began_after} : std::nullopt,
          run.back().last_rise};
}

// A run has stopped once its present pause is longer than the table allows. "Much" is the node's
// resolution or more.
//
//   it would have grown   other workloads grew           allowed pause: 3 usual
//   during this pause     during this pause              pauses, and at least
//   -------------------   ----------------------------   ----------------------
//   little                little, or less than the run   3 s
//   little                much, and as much as the run   250 ms
//   much                  little                         1 s
//   much                  much                           250 ms
//
// In the last two rows, the allowed pause is also at most 1.5 usual pauses plus ten seconds.
bool has_stopped(Run run, const GrowthHistory::Moment& moment) {
  const Duration pause = moment.now - run.back().last_rise;
  const Duration allowed = usual_pause(run) * 3;
  const Amount others_grew = moment.grown_by_others - run.back().grown_by_others;
  if (expected_in(run, pause) < moment.resolution) {
    const bool is_overtaken = others_grew >= std::max(moment.resolution, total(run));
    return pause > std::max(allowed, is_overtaken ? kUnnoticedPause : kSlowRunPause);
  }
  return pause > std::max(std::min(allowed, allowed / 2 + kLongPause),
                          others_grew >= moment.resolution ? kUnnoticedPause : kShortPause);
}

// The latest run, or the one before if the latest may be noise.
Growth growth_in(const std::vector<Burst>& bursts, const GrowthHistory::Moment& moment) {
  std::vector<Run> runs = runs_in(bursts);
  if (runs.empty()) return {};
  if (runs.size() > 1 && total(runs.back()) < moment.noise) runs.pop_back();
  // A rise too small to cause a scan may have happened before the pause and been seen late. It does
  // not show that growth has resumed.
  if (total(runs.back()) >= scan_step(moment.resolution)) join_last(runs, was_held_up);
  Growth growth = growth_of(runs.back());
  growth.is_growing = growth.amount >= moment.noise && !has_stopped(runs.back(), moment);
  return growth;
}

bool ranks_higher(const Growth& one, const Growth& other) {
  return one.is_growing && (!other.is_growing || one.amount > other.amount);
}

void extend(Burst& burst, const Burst& later) {
  burst.amount += later.amount;
  burst.last_rise = later.last_rise;
  burst.grown_by_others = later.grown_by_others;
}

}  // namespace

void GrowthHistory::add(Amount rise, std::optional<Instant> since, const Moment& moment) {
  Burst burst{.amount = rise,
              .began_after = since.value_or(moment.now - kAssumedOutage),
              .first_rise = moment.now,
              .last_rise = moment.now,
              .grown_by_others = moment.grown_by_others,
              .is_start_up = since && *since - first_seen_ < kUnnoticedPause,
              .is_timed = since.has_value()};
  // Rises below `least_rise` are collected into one burst that spans them all. If a larger rise
  // comes first, they are added to its amount, and its times stay as they are.
  if (rise < moment.least_rise && !small_rises_.amount.is_zero()) {
    extend(small_rises_, burst);
    burst = small_rises_;
  } else {
    burst.amount += small_rises_.amount;
  }
  const bool is_too_small = burst.amount < moment.least_rise;
  small_rises_ = is_too_small ? burst : Burst{};
  if (is_too_small) return;
  if (!ranks_higher(growth_in(largest_, moment), growth_in(bursts_, moment))) largest_ = bursts_;
  append(burst);
}

void GrowthHistory::append(const Burst& burst) {
  if (!bursts_.empty()) {
    const Duration pause = pause_between(bursts_.back(), burst);
    if (pause <= Duration{} && makes_up_for_pause({&bursts_.back(), 1}, {&burst, 1}))
      return extend(bursts_.back(), burst);
    if (pause > kLongestPause) bursts_.clear();
  }
  if (bursts_.size() == kMostBursts) {
    // The two oldest become one burst if they are of one run. Otherwise the oldest is forgotten.
    const bool are_of_one_run = runs_in(bursts_).front().size() > 1;
    if (are_of_one_run) extend(bursts_[0], bursts_[1]);
    bursts_.erase(bursts_.begin() + (are_of_one_run ? 1 : 0));
  }
  bursts_.push_back(burst);
}

Growth GrowthHistory::growth(const Moment& moment) const {
  const Growth present = growth_in(bursts_, moment);
  Growth earlier = growth_in(largest_, moment);
  earlier.last_rise = std::max(earlier.last_rise, present.last_rise);
  return ranks_higher(earlier, present) ? earlier : present;
}

Growth GrowthHistory::latest() const {
  return bursts_.empty() ? Growth{} : growth_of(runs_in(bursts_).back());
}

}  // namespace allot::agent
