#include "agent/eviction/event_log.h"

#include "agent/eviction/story.h"
#include "agent/state_file.h"
#include "api/state.pb.h"
#include "errors/error.h"
#include "systemd/journal.h"

namespace allot {
namespace {

constexpr int kMostEvents = 200;
// A shortage that comes and goes must not push the evictions out.
constexpr int kMostOtherEvents = 50;

}  // namespace

EventLog::EventLog(Worker& disk, const std::string& state_dir)
    : disk_(disk), path_(state_dir + "/events.json") {
  v1::StoredEvents stored;
  load_state(path_, stored);
  events_.mutable_items()->Swap(stored.mutable_events());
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

  auto& items = *events_.mutable_items();
  *items.Add() = event;
  const auto is_other = [](const v1::Event& item) { return item.type() != kEvicted; };
  if (std::count_if(items.begin(), items.end(), is_other) > kMostOtherEvents) {
    items.erase(std::find_if(items.begin(), items.end(), is_other));
  }
  if (items.size() > kMostEvents) items.erase(items.begin());

  auto stored = std::make_unique<v1::StoredEvents>();
  *stored->mutable_events() = items;
  save_state(disk_, path_, std::move(stored));
}

}  // namespace allot
