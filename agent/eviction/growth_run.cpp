#include "agent/eviction/growth_run.h"

#include <cmath>
#include <utility>

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// A rhythm as quick as this can fall between the polls.
constexpr Duration kUnnoticedPause = 250ms;
// Any program may pause this long, as when it waits for a CPU.
constexpr Duration kShortPause = 1s;
constexpr Duration kLongestHoldUp = 3s;
// Like steps of growth that are further apart than this are separate runs, until so many have come
// before that they are a leak.
constexpr Duration kLongPause = 10s;
constexpr int kStepsOfALeak = 3;
// A longer pause always ends a run, unless that has paused nearly as long before.
constexpr Duration kLongestPause = 10min;

// A job that loads its data in one go has not taken on the rhythm of the little that it grew
// before.
bool dwarfs(Amount later, Amount earlier, Amount resolution) {
  return later >= resolution && later > earlier + earlier;
}

}  // namespace

Amount GrowthRun::Run::expected_in(Duration time) const {
  const Duration period = growth.last_rise - growth.began.value_or(growth.last_rise);
  return growth.amount.scaled(time.count(), std::max<Duration>(period, 1ms).count());
}

bool GrowthRun::is_within_rhythm(const Run& run, Duration pause) {
  return pause <= std::max(run.longest_pause * 3, kShortPause);
}

// A pause that breaks the rhythm ends the run, unless it is short and the growth then keeps up a
// quarter of its pace. A slow drip has yet to show its rhythm, so it may pause for long.
bool GrowthRun::goes_on(Amount rise, Duration pause, const Moment& moment) const {
  const Growth& growth = run_.growth;
  if (growth.amount.is_zero()) return false;
  if (growth.amount + rise < moment.resolution) return pause <= kLongestPause;
  if (pause > Duration{} && dwarfs(rise, growth.amount, moment.resolution)) return false;
  return pause <= run_.longest_pause * 3 ||
         (pause <= kShortPause &&
          rise >= run_.expected_in(moment.now - growth.last_rise).percent(25));
}

// Whether the run has only been interrupted, as a leak is while the kernel reclaims for it. It then
// goes on at any pace, but the interruption is no part of its rhythm.
bool GrowthRun::was_held_up(Instant now) const {
  const Growth& growth = run_.growth;
  const Duration period = growth.last_rise - growth.began.value_or(growth.last_rise);
  return !growth.amount.is_zero() &&
         now - growth.last_rise <= std::clamp(period / 3, kShortPause, kLongestHoldUp);
}

void GrowthRun::add(Amount rise, std::optional<Instant> since, const Moment& moment) {
  const Duration pause = since.value_or(moment.now) - run_.growth.last_rise;
  // A large run is not kept going by the few pages that a program gains after it has warmed up.
  const bool may_go_on = is_within_rhythm(run_, pause) || was_held_up(moment.now);
  Amount least = may_go_on ? run_.growth.amount.percent(1) : Amount{};
  // A rise too small to cause a scan may date from before the pause, so it does not end a hold-up.
  if (was_held_up(moment.now) && !goes_on(uncounted_ + rise, pause, moment))
    least += moment.resolution.percent(25);
  uncounted_ += rise;
  if (uncounted_ < std::max(moment.least_rise, least)) return;
  rise = std::exchange(uncounted_, {});
  if (goes_on(rise, pause, moment)) {
    const double halvings =
        static_cast<double>(rise.count()) / static_cast<double>(moment.resolution.count());
    const auto faded = std::chrono::round<Duration>(run_.longest_pause * std::exp2(-halvings));
    run_.longest_pause = std::max(pause, faded);
  } else if (!was_held_up(moment.now)) {
    to_join_ = std::min(run_.growth.amount, run_.expected_in(moment.now - run_.growth.last_rise))
                   .percent(50);
    if (!earlier_.growth.amount.is_zero()) stairs_ = {};  // The run that ends was no match for it.
    earlier_ = std::exchange(run_, {{.began = since}});
  }
  run_.growth.amount += rise;
  run_.growth.last_rise = moment.now;
  run_.grown_on_node = moment.grown_on_node;
  join_earlier(moment.resolution);
}

void GrowthRun::join_earlier(Amount resolution) {
  const Growth before = earlier_.growth;
  if (before.amount.is_zero() || !run_.growth.began || run_.growth.amount < to_join_) return;
  const Duration pause = *run_.growth.began - before.last_rise;
  if (pause > kLongestPause) return;
  earlier_ = {};
  if (stairs_.steps++ == 0) stairs_.began = before.began;
  stairs_.amount += before.amount;
  if (pause > kLongPause && stairs_.steps < kStepsOfALeak) return;
  if (!dwarfs(run_.growth.amount, before.amount, resolution))
    run_.longest_pause = std::max(run_.longest_pause, pause);
  run_.growth.amount += stairs_.amount;
  run_.growth.began = std::exchange(stairs_, {}).began;
}

// A short pause that breaks the rhythm ends the run only if it is plain: the workload should have
// grown noticeably in that time, and others have. A slow run gets a little longer.
Growth GrowthRun::growth(const Moment& moment) const {
  const bool is_noise = run_.growth.amount < moment.noise;
  const Run& run = is_noise && earlier_.growth.amount >= moment.noise ? earlier_ : run_;
  Growth growth = run.growth;
  const Duration pause = moment.now - growth.last_rise;
  const bool is_overtaken = pause > std::max(run.longest_pause * 3, kUnnoticedPause) &&
                            run.expected_in(pause) >= moment.resolution.percent(50) &&
                            moment.grown_on_node - run.grown_on_node >= moment.resolution;
  const bool is_too_soon_to_tell =
      pause <= kLongestHoldUp && run.expected_in(pause) < moment.resolution;
  growth.is_growing = growth.amount >= moment.noise &&
                      (is_too_soon_to_tell || (is_within_rhythm(run, pause) && !is_overtaken));
  return growth;
}

}  // namespace allot::agent
