#include "agent/eviction/shortages.h"

#include "agent/eviction/consumers.h"
#include "agent/eviction/story.h"

namespace allot {
namespace {

// For an alarm that comes and goes.
constexpr Duration kLeastBetweenEvents = std::chrono::seconds{30};

}  // namespace

Shortages::Shortages(EventLoop& loop, Machine machine, std::string state_dir, EventLog& events,
                     Action on_change)
    : machine_(std::move(machine)),
      state_dir_(std::move(state_dir)),
      events_(events),
      on_change_(std::move(on_change)),
      mailbox_(loop) {}

void Shortages::report(const Verdict& verdict, const std::string& slice, Amount unowned,
                       Instant now) {
  const Alarm& alarm = verdict.alarm;
  Episode& episode = episodes_[alarm.key()];
  if (episode.told) return;
  v1::Event event = tell(verdict, kShortage);
  if (!std::exchange(episode.standing, true)) {
    episode.condition = condition_of(alarm.resource);
    episode.cause = event.message();
    on_change_();
  }
  if (episode.told_at && now - *episode.told_at < kLeastBetweenEvents) return;
  episode.told = true;
  episode.told_at = now;

  searcher_.submit(
      [this, event, alarm, slice, unowned]() mutable {
        const bool of_machine = alarm.signal == kMemoryAvailable || alarm.signal == kPidAvailable ||
                                alarm.signal == kDiskAvailable || alarm.signal == kInodesFree;
        std::string consumer;
        run_guarded([&] {
          if (of_machine) {
            consumer = name_consumer(machine_, slice, state_dir_, alarm.resource);
          } else if (alarm.resource == kMemory && unowned >= 16_MiB) {
            consumer = name_leftovers(machine_, unowned);
          }
        });
        if (!consumer.empty()) event.mutable_message()->append("; " + consumer);
        mailbox_.post([this, event, key = alarm.key()] {
          episodes_[key].cause = event.message();
          events_.add(event);
          on_change_();
        });
      },
      alarm.key());
}

void Shortages::keep_only(const std::vector<Alarm>& standing) {
  for (auto& [key, episode] : episodes_) {
    if (std::ranges::count(standing, key, &Alarm::key) == 0)
      episode.standing = episode.told = false;
  }
}

std::string Shortages::cause(const std::string& condition) const {
  for (const auto& [key, episode] : episodes_) {
    if (episode.standing && episode.condition == condition) return episode.cause;
  }
  return "";
}

}  // namespace allot
