#include "agent/eviction/poll_interval.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSoonest = 2ms;
constexpr Duration kWhileMoving = 100ms;
constexpr Duration kWhileStill = 2s;
constexpr Duration kWhileEmpty = 5s;
constexpr Duration kLongestEventPause = 500ms;
// About what one process can fault in. Past the tripwire, the kernel brakes a faster one.
constexpr Amount kFillPerSecond = 1_GiB;
constexpr Amount kTaskStep{8};

Duration time_to_fill(Amount room) {
  return Duration{
      std::min(room, 1024_GiB).scaled(Duration{1s}.count(), kFillPerSecond.count()).count()};
}

}  // namespace

void PollInterval::observe(const EvictionRules& rules, const Sample& sample, Amount resolution,
                           Instant now) {
  resolution_ = resolution;
  const Amount used = sample.slice_memory();
  const Amount tasks = sample.slice_tasks.value_or(Amount{});
  slice_room_ = rules.eviction_limit.value_or(Amount::unlimited()) - used;
  machine_room_ = Amount::unlimited();
  margin_ = {};
  gap_ = rules.memory_gap;
  const auto hard = rules.hard.find(kMemoryAvailable);
  const auto observation = sample.machine.find(kMemoryAvailable);
  if (hard != rules.hard.end() && observation != sample.machine.end()) {
    margin_ = hard->second.value.of(observation->second.capacity);
    machine_room_ = observation->second.available - margin_;
  }

  // Two looks in a row tell nothing about speed.
  if (last_ && now - *last_ < kSoonest) return;
  const Amount rise = last_ ? used - used_ : Amount{};
  bytes_per_microsecond_ = rise < 256_KiB ? 0
                                          : static_cast<double>(rise.count()) /
                                                static_cast<double>((now - *last_).count());
  if (distance(used, used_) >= resolution.percent(25) || distance(tasks, tasks_) >= kTaskStep) {
    calm_ = std::clamp(time_to_fill(room()) / 4, kWhileMoving, kWhileStill / 2);
  } else {
    calm_ = std::clamp(calm_ * 2, kWhileMoving, kWhileEmpty);
  }
  used_ = used;
  tasks_ = tasks;
  last_ = now;
}

void PollInterval::observe_no_change() {
  bytes_per_microsecond_ = 0;
  calm_ = std::clamp(calm_ * 2, kWhileMoving, kWhileEmpty);
}

bool PollInterval::has_changed(const Counters& before, const Counters& now) const {
  const Amount step = std::min(resolution_.percent(25), std::max(room(), 256_KiB));
  return distance(before.charged, now.charged) >= step ||
         distance(before.available, now.available) >= std::max(step, machine_room_.percent(25)) ||
         distance(before.tasks, now.tasks) >= kTaskStep ||
         distance(before.disk.bytes_available, now.disk.bytes_available) >= 4_MiB ||
         distance(before.disk.inodes_free, now.disk.inodes_free) >= Amount{64};
}

bool PollInterval::is_closing_in(const Sample& sample, Amount peak) const {
  const Amount left = room() - (sample.slice_memory() - used_);
  return left >= resolution_ && sample.slice_memory() - peak >= left;
}

// Half the time that the present growth needs to reach the nearer line.
Duration PollInterval::until_reached() const {
  const Amount left = std::min(room(), 1024_GiB);
  if (bytes_per_microsecond_ == 0 || left.is_zero()) return Duration::max();
  const double microseconds = static_cast<double>(left.count()) / bytes_per_microsecond_ / 2;
  return std::max(Duration{static_cast<std::int64_t>(microseconds)}, kSoonest);
}

Duration PollInterval::until_next_poll(bool has_workloads, bool has_tripwire) const {
  if (!has_workloads) return kWhileEmpty;
  Duration wait = std::min({calm_, kWhileStill, until_reached()});
  // Nothing brakes a workload on its way to the machine's threshold.
  if (!has_tripwire || machine_room_ < slice_room_) {
    wait = std::min(wait, std::max(time_to_fill(room() + margin_.percent(50)) / 2, Duration{25ms}));
  }
  return wait;
}

Duration PollInterval::event_pause() const {
  const Duration wait = std::max(time_to_fill(room() + 32_MiB), calm_ / 4);
  // In a narrow gap the kernel does not brake, so the deafness must end before MemoryMax is
  // reached.
  const Duration to_limit = std::max(time_to_fill(slice_room_ + gap_), kSoonest);
  return std::min({wait, kLongestEventPause, until_reached(), to_limit});
}

}  // namespace allot::agent
