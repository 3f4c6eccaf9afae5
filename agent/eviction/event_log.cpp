#include "agent/eviction/event_log.h"

#include "agent/eviction/story.h"
#include "agent/state_file.h"
#include "errors/error.h"
#include "systemd/journal.h"

namespace allot {
namespace {

constexpr std::size_t kMostEvents = 200;
// A shortage that comes and goes must not push the evictions out.
constexpr int kMostOtherEvents = 50;

v1::Event unpack(const std::string& bytes) {
  v1::Event event;
  event.ParseFromString(bytes);
  return event;
}

}  // namespace

EventLog::EventLog(Worker& disk, const std::string& state_dir)
    : disk_(disk), path_(state_dir + "/events.json") {
  v1::PackedEvents stored;
  load_state(path_, stored);
  for (const std::string& bytes : stored.events()) keep(unpack(bytes));
}

void EventLog::add(const v1::Event& event) {
  const std::string subject = event.workload().empty() ? "" : " " + event.workload();
  log(Severity::kWarning, fmt::format("{}{}: {}", event.type(), subject, event.message()),
      {{"ALLOT_EVENT", event.type()},
       {"ALLOT_WORKLOAD", event.workload()},
       {"ALLOT_UNIT", event.unit()},
       {"OBJECT_SYSTEMD_UNIT", event.unit()},  // shows it in that unit's status
       {"ALLOT_SIGNAL", event.signal()}});
  if (event.type() == kEvicted) ++evictions_[event.signal()];

  keep(event);
  save_state(disk_, path_, std::make_shared<v1::PackedEvents>(list()));
}

void EventLog::keep(const v1::Event& event) {
  events_.push_back({event.type() == kEvicted, event.token(), event.SerializeAsString()});
  if (std::ranges::count(events_, false, &Entry::is_eviction) > kMostOtherEvents) {
    events_.erase(std::ranges::find(events_, false, &Entry::is_eviction));
  }
  if (events_.size() > kMostEvents) events_.pop_front();
}

v1::PackedEvents EventLog::list() const {
  v1::PackedEvents list;
  for (const Entry& entry : events_) list.add_events(entry.bytes);
  return list;
}

std::optional<std::string> EventLog::eviction_of(const std::string& token) const {
  for (const Entry& entry : events_) {
    if (entry.is_eviction && entry.token == token) return unpack(entry.bytes).message();
  }
  return std::nullopt;
}

}  // namespace allot
