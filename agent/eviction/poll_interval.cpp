#include "agent/eviction/poll_interval.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestInterval = 2ms;
constexpr Duration kWhileChanging = 100ms;
constexpr Duration kWhileSteady = 2s;
constexpr Duration kWhileEmpty = 5s;
constexpr Duration kLongestEventPause = 500ms;
// Programs grow in bursts, so one reading without growth does not mean that it has stopped.
constexpr Duration kRateLasts = 300ms;
// About as much memory as one process can fault in. The kernel throttles faster growth once it is
// above the tripwire, which is the slice's MemoryHigh.
constexpr Amount kFillPerSecond = 1_GiB;
// A smaller change in the number of tasks is noise.
constexpr Amount kTaskStep{8};

Duration time_to_fill(Amount headroom) {
  return Duration{
      std::min(headroom, 1024_GiB).scaled(Duration{1s}.count(), kFillPerSecond.count()).count()};
}

}  // namespace

void PollInterval::observe(const EvictionRules& rules, const Sample& sample, Amount resolution,
                           Instant now) {
  resolution_ = resolution;
  const Amount used = sample.slice_memory();
  const Amount tasks = sample.slice_tasks.value_or(Amount{});
  slice_headroom_ = rules.eviction_limit.value_or(Amount::unlimited()) - used;
  machine_headroom_ = Amount::unlimited();
  hard_threshold_ = {};
  gap_ = rules.memory_gap;
  const auto observation = sample.machine.find(kMemoryAvailable);
  if (rules.hard.contains(kMemoryAvailable) && observation != sample.machine.end()) {
    hard_threshold_ = threshold_level(rules.hard, kMemoryAvailable, observation->second.capacity);
    machine_headroom_ = observation->second.available - hard_threshold_;
  }

  // Two samples this close together say nothing about the rate of growth.
  if (last_ && now - *last_ < kShortestInterval) return;
  const Amount rise = last_ ? used - used_ : Amount{};
  if (rise >= 256_KiB) {
    bytes_per_microsecond_ =
        static_cast<double>(rise.count()) / static_cast<double>((now - *last_).count());
    rose_at_ = now;
  }
  forget_old_rate(now);
  if (distance(used, used_) >= resolution.percent(25) || distance(tasks, tasks_) >= kTaskStep) {
    base_interval_ = std::clamp(time_to_fill(headroom()) / 4, kWhileChanging, kWhileSteady / 2);
  } else {
    base_interval_ = std::clamp(base_interval_ * 2, kWhileChanging, kWhileEmpty);
  }
  used_ = used;
  tasks_ = tasks;
  last_ = now;
}

void PollInterval::forget_old_rate(Instant now) {
  if (now - rose_at_ >= kRateLasts) bytes_per_microsecond_ = 0;
}

void PollInterval::observe_no_change(Instant now) {
  forget_old_rate(now);
  base_interval_ = std::clamp(base_interval_ * 2, kWhileChanging, kWhileEmpty);
}

bool PollInterval::has_changed(const Counters& before, const Counters& now) const {
  const Amount step = std::min(resolution_.percent(25), std::max(headroom(), 256_KiB));
  return distance(before.charged, now.charged) >= step ||
         distance(before.available, now.available) >=
             std::max(step, machine_headroom_.percent(25)) ||
         distance(before.tasks, now.tasks) >= kTaskStep ||
         distance(before.disk.bytes_available, now.disk.bytes_available) >= 4_MiB ||
         distance(before.disk.inodes_free, now.disk.inodes_free) >= Amount{64};
}

bool PollInterval::is_nearing_limit(const Sample& sample, Amount peak) const {
  const Amount left = headroom() - (sample.slice_memory() - used_);
  return left >= resolution_ && sample.slice_memory() - peak >= left;
}

// Half the time in which the present rate of growth would use up the headroom.
Duration PollInterval::half_time_to_limit() const {
  const Amount left = std::min(headroom(), 1024_GiB);
  if (bytes_per_microsecond_ == 0 || left.is_zero()) return Duration::max();
  const double microseconds = static_cast<double>(left.count()) / bytes_per_microsecond_ / 2;
  return std::max(Duration{static_cast<std::int64_t>(microseconds)}, kShortestInterval);
}

Duration PollInterval::until_next_poll(bool has_workloads, bool has_tripwire) const {
  if (!has_workloads) return kWhileEmpty;
  Duration wait = std::min({base_interval_, kWhileSteady, half_time_to_limit()});
  // Unless the tripwire comes first, the kernel neither wakes allotd nor throttles the workloads.
  // So polling must be frequent enough to catch the fastest leak that could begin now.
  if (!has_tripwire || machine_headroom_ < slice_headroom_) {
    wait = std::min(
        wait, std::max(time_to_fill(headroom() + hard_threshold_.percent(50)) / 2, Duration{25ms}));
  }
  return wait;
}

Duration PollInterval::event_pause() const {
  const Duration wait = std::max(time_to_fill(headroom() + 32_MiB), base_interval_ / 4);
  // The kernel throttles only well above memory.high. If MemoryMax is closer than that, listen for
  // events again before a fast leak could reach it.
  const Duration to_limit = std::max(time_to_fill(slice_headroom_ + gap_), kShortestInterval);
  return std::min({wait, kLongestEventPause, half_time_to_limit(), to_limit});
}

}  // namespace allot::agent
