#include "agent/eviction/event_log.h"

#include "lib/log/log.h"

namespace allot::agent {
namespace {

constexpr std::size_t kMostEvents = 200;
// Other events have a lower limit, so that a recurring shortage cannot push the evictions out of
// the log.
constexpr int kMostOtherEvents = 50;
// How many candidates an event lists.
constexpr std::size_t kLongestRanking = 8;

api::Event parse_event(const std::string& bytes) {
  api::Event event;
  event.ParseFromString(bytes);
  return event;
}

std::string describe_victim(const Candidate& victim, const std::string& resource) {
  const auto show = [&](Amount amount) { return format_rounded(resource, amount); };
  const std::string request =
      victim.request.is_zero() ? "no request" : "a request of " + show(victim.request);
  return fmt::format("{} used {} of {} with {}{}", victim.workload->name, show(victim.usage),
                     resource == kPid ? "the tasks" : resource, request,
                     victim.growth.is_zero() ? "" : ", and was growing");
}

}  // namespace

api::Event make_event(const EvictionDecision& decision, const char* type, WallTime time) {
  const ThresholdMet& met = decision.met;
  api::Event event;
  event.set_time(format_time(time));
  event.set_type(type);
  event.set_signal(met.signal);
  event.mutable_readings()->insert(met.readings.begin(), met.readings.end());
  if (const auto& victim = decision.victim) {
    event.set_workload(victim->workload->name);
    event.set_unit(victim->workload->unit);
    event.set_token(victim->workload->declared.token);
    event.set_message(fmt::format("{}; {}", met.summary, describe_victim(*victim, met.resource)));
  } else {
    event.set_message(fmt::format("{}; nobody is evicted: {}", met.summary, decision.why_nobody));
  }
  for (const Candidate& candidate :
       std::span(decision.ranking).first(std::min(decision.ranking.size(), kLongestRanking))) {
    api::Rank& rank = *event.add_ranking();
    rank.set_workload(candidate.workload->name);
    rank.set_usage(format_amount(met.resource, candidate.usage));
    rank.set_request(format_amount(met.resource, candidate.request));
    rank.set_growth(format_amount(met.resource, candidate.growth));
    rank.set_priority(candidate.workload->declared.priority);
  }
  return event;
}

EventLog::EventLog(BackgroundThread& disk, const std::string& state_dir)
    : disk_(disk), path_(state_dir + "/events.json") {
  api::PackedEvents stored;
  load_state(path_, stored);
  for (const std::string& bytes : stored.events()) append(parse_event(bytes));
}

void EventLog::add(const api::Event& event) {
  const std::string subject = event.workload().empty() ? "" : " " + event.workload();
  log(Severity::kWarning, fmt::format("{}{}: {}", event.type(), subject, event.message()),
      {{"ALLOT_EVENT", event.type()},
       {"ALLOT_WORKLOAD", event.workload()},
       {"ALLOT_UNIT", event.unit()},
       {"OBJECT_SYSTEMD_UNIT", event.unit()},  // shows it in that unit's status
       {"ALLOT_SIGNAL", event.signal()}});
  if (event.type() == api::kEvicted) ++evictions_[event.signal()];

  append(event);
  save_state(disk_, path_, std::make_shared<api::PackedEvents>(packed()));
}

void EventLog::append(const api::Event& event) {
  events_.push_back({event.type() == api::kEvicted, event.token(), event.SerializeAsString()});
  if (std::ranges::count(events_, false, &Entry::is_eviction) > kMostOtherEvents) {
    events_.erase(std::ranges::find(events_, false, &Entry::is_eviction));
  }
  if (events_.size() > kMostEvents) events_.pop_front();
}

api::PackedEvents EventLog::packed() const {
  api::PackedEvents packed;
  for (const Entry& entry : events_) packed.add_events(entry.bytes);
  return packed;
}

std::optional<std::string> EventLog::eviction_of(const std::string& token) const {
  for (const Entry& entry : events_) {
    if (entry.is_eviction && entry.token == token) return parse_event(entry.bytes).message();
  }
  return std::nullopt;
}

}  // namespace allot::agent
