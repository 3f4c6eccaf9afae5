#include "agent/eviction/growth_history.h"

#include <algorithm>
#include <span>
#include <utility>

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostBursts = 32;
// A pause as short as this can fall between the polls.
constexpr Duration kUnnoticedPause = 250ms;
// Any program may pause this long, as when it waits for a CPU.
constexpr Duration kShortPause = 1s;
// A leak can be held up for this long, as while the kernel reclaims for it.
constexpr Duration kLongestHoldUp = 4s;
// Slow growth shows only every so often, so it is not taken to have stopped sooner than this.
constexpr Duration kSlowRunPause = 3s;
// A longer pause always ends a run.
constexpr Duration kLongestPause = 10min;

// One burst, or several in a row.
using Run = std::span<const Burst>;

Amount total(Run run) {
  Amount sum;
  for (const Burst& burst : run) sum += burst.amount;
  return sum;
}

Duration length(Run run) { return run.back().last_rise - run.front().began; }

// The least and the most time for which the workload can have been still between two bursts.
Duration least_pause(const Burst& before, const Burst& after) {
  return after.began - before.last_rise;
}
Duration most_pause(const Burst& before, const Burst& after) {
  return least_pause(before, after) <= Duration{} ? Duration{}
                                                  : after.first_rise - before.last_rise;
}

// The last bursts, which make up 60% of the run. They show how it grows now.
Run recent_part(Run run) {
  Amount left = total(run).percent(60);
  std::size_t count = 0;
  do left = left - run[run.size() - ++count].amount;
  while (!left.is_zero());
  return run.last(count);
}

// How much the run would grow in `time` at its recent pace.
Amount expected_in(Run run, Duration time) {
  const Run recent = recent_part(run);
  return total(recent).scaled(time.count(), std::max<Duration>(length(recent), 1ms).count());
}

// The longest pause that the run has lately made more than once.
Duration usual_pause(Run run) {
  const Run recent = recent_part(run);
  Duration longest{};
  Duration second{};
  for (std::size_t index = 1; index < recent.size(); ++index) {
    const Duration pause = least_pause(recent[index - 1], recent[index]);
    second = std::max(second, std::min(longest, pause));
    longest = std::max(longest, pause);
  }
  return second;
}

// A workload held steady in a pause that lasted longer than all its growth since, if it has grown
// far more since than it had before.
Run without_prelude(Run run) {
  for (std::size_t first = run.size() - 1; first > 0; --first) {
    const Run rest = run.subspan(first);
    if (least_pause(run[first - 1], run[first]) > std::max(length(rest), kShortPause) &&
        total(run.first(first)) < total(rest).percent(50))
      return rest;
  }
  return run;
}

// Whether `later` is the rest of `earlier`: it has kept up half its pace, or grown half as much.
bool continues(Run earlier, Run later) {
  const Amount expected = expected_in(earlier, later.back().last_rise - earlier.back().last_rise);
  return least_pause(earlier.back(), later.front()) <= kLongestPause &&
         total(later) >= std::min(expected, total(earlier)).percent(50);
}

// Whether `earlier` was only held up: no pause since has been long, and `later` has a twentieth of
// its pace, which the creep of a program at rest has not. A start-up is expected to end, so it gets
// less time, and no benefit of the doubt.
bool was_held_up(Run earlier, Run later) {
  const bool is_start_up = without_prelude(earlier).front().is_start_up;
  const Duration for_start_up = std::clamp(length(earlier) / 3, kShortPause, kLongestHoldUp);
  const auto is_long = [&](const Burst& before, const Burst& after) {
    return is_start_up ? most_pause(before, after) > for_start_up
                       : least_pause(before, after) > kLongestHoldUp;
  };
  const Run since{std::prev(earlier.end()), later.end()};
  const Duration seen = later.back().last_rise - later.front().first_rise + kUnnoticedPause;
  return std::ranges::adjacent_find(since, is_long) == since.end() &&
         total(later) >= expected_in(earlier, seen).percent(5);
}

// Joins the last run to the one before it, for as long as `belong_together` holds for the two.
void join_last(std::vector<Run>& runs, bool (*belong_together)(Run, Run)) {
  while (runs.size() > 1 && belong_together(runs[runs.size() - 2], runs.back())) {
    const Run later = runs.back();
    runs.pop_back();
    runs.back() = {runs.back().begin(), later.end()};
  }
}

std::vector<Run> runs_in(const std::vector<Burst>& bursts) {
  std::vector<Run> runs;
  for (const Burst& burst : bursts) {
    runs.emplace_back(&burst, 1);
    join_last(runs, continues);
  }
  return runs;
}

Growth growth_of(Run run) {
  const Run counted = without_prelude(run);
  const Burst& first = counted.front();
  return {total(counted), first.is_timed ? std::optional{first.began} : std::nullopt,
          run.back().last_rise};
}

// A run has stopped once it pauses for three times as long as it usually does. A short pause is
// enough only if the run should have grown noticeably in that time, and others have.
bool has_stopped(Run run, const GrowthHistory::Moment& moment) {
  const Duration pause = moment.now - run.back().last_rise;
  const Amount missed = expected_in(run, pause);
  if (pause <= std::max(usual_pause(run) * 3, kUnnoticedPause)) return false;
  if (pause <= kSlowRunPause && missed < moment.resolution) return false;
  return pause > kShortPause ||
         moment.grown_on_node - run.back().grown_on_node >= moment.resolution;
}

void extend(Burst& burst, const Burst& later) {
  burst.amount += later.amount;
  burst.last_rise = later.last_rise;
  burst.grown_on_node = later.grown_on_node;
}

}  // namespace

void GrowthHistory::add(Amount rise, std::optional<Instant> since, const Moment& moment) {
  const Instant began = since.value_or(moment.now);
  Burst burst{rise, began, moment.now, moment.now, moment.grown_on_node};
  burst.is_start_up = began - first_seen_ < kUnnoticedPause;
  burst.is_timed = since.has_value();
  if (rise < moment.least_rise && !too_small_.amount.is_zero()) {
    extend(too_small_, burst);
    burst = too_small_;
  } else {
    burst.amount += too_small_.amount;
  }
  too_small_ = burst.amount < moment.least_rise ? burst : Burst{};
  if (burst.amount < moment.least_rise) return;

  if (!bursts_.empty() && least_pause(bursts_.back(), burst) <= Duration{} &&
      continues({&bursts_.back(), 1}, {&burst, 1}))
    return extend(bursts_.back(), burst);
  if (bursts_.size() == kMostBursts) make_room();
  bursts_.push_back(burst);
}

// The oldest burst is forgotten. If it is part of a longer run, the next one takes over its amount.
void GrowthHistory::make_room() {
  if (runs_in(bursts_).front().size() > 1) {
    extend(bursts_[0], bursts_[1]);
    bursts_[1] = bursts_[0];
  }
  bursts_.erase(bursts_.begin());
}

Growth GrowthHistory::growth(const Moment& moment) const {
  std::vector<Run> runs = runs_in(bursts_);
  if (runs.empty()) return {};
  if (runs.size() > 1 && total(runs.back()) < moment.noise) runs.pop_back();
  join_last(runs, was_held_up);
  Growth growth = growth_of(runs.back());
  growth.is_growing = growth.amount >= moment.noise && !has_stopped(runs.back(), moment);
  return growth;
}

Growth GrowthHistory::latest() const {
  return bursts_.empty() ? Growth{} : growth_of(runs_in(bursts_).back());
}

}  // namespace allot::agent
