#include "agent/eviction/event_log.h"

#include "lib/files/files.h"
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

// Whole seconds are exact enough for a long time, and tenths for a short one.
std::string format_roughly(Duration time) {
  using Tenths = std::chrono::duration<std::int64_t, std::deci>;
  return format_duration(time < std::chrono::seconds{10}
                             ? Duration{std::chrono::ceil<Tenths>(std::max(time, Duration{1}))}
                             : std::chrono::ceil<std::chrono::seconds>(time));
}

std::string period_of(const Growth& growth) {
  return growth.began ? format_roughly(growth.last_rise - *growth.began) : "";
}

std::string describe_growth(const Growth& growth, const std::string& resource, Instant now) {
  if (growth.amount.is_zero()) return "was not growing";
  const std::string run =
      fmt::format("{} {}", format_rounded(resource, growth.amount),
                  growth.began ? "within " + period_of(growth) : "since allotd last ran");
  if (growth.is_growing) return "was growing: by " + run;
  return fmt::format("had stopped growing {} before, after {}",
                     format_roughly(now - growth.last_rise), run);
}

std::string describe_victim(const Candidate& victim, const std::string& resource, Instant now) {
  const auto show = [&](Amount amount) { return format_rounded(resource, amount); };
  const std::string request =
      victim.request.is_zero() ? "no request" : "a request of " + show(victim.request);
  return fmt::format("{} used {} of {} with {}, and {}", victim.workload->name, show(victim.usage),
                     resource == kPid ? "the tasks" : resource, request,
                     describe_growth(victim.growth, resource, now));
}

}  // namespace

api::Event make_event(const EvictionDecision& decision, const char* type, const Clock& clock) {
  const ThresholdMet& met = decision.met;
  api::Event event;
  event.set_time(format_time(clock.wall_time()));
  event.set_type(type);
  event.set_signal(met.signal);
  event.mutable_readings()->insert(met.readings.begin(), met.readings.end());
  if (const auto& victim = decision.victim) {
    event.set_workload(victim->workload->name);
    event.set_unit(victim->workload->unit);
    event.set_token(victim->workload->declared.token);
    event.set_message(
        fmt::format("{}; {}", met.summary, describe_victim(*victim, met.resource, clock.now())));
  } else {
    event.set_message(fmt::format("{}; nobody is evicted: {}", met.summary, decision.why_nobody));
  }
  for (const Candidate& candidate :
       std::span(decision.ranking).first(std::min(decision.ranking.size(), kLongestRanking))) {
    api::Rank& rank = *event.add_ranking();
    rank.set_workload(candidate.workload->name);
    rank.set_usage(format_amount(met.resource, candidate.usage));
    rank.set_request(format_amount(met.resource, candidate.request));
    const Growth growth = candidate.ranks_as_growing ? candidate.growth : Growth{};
    rank.set_growth(format_amount(met.resource, growth.amount));
    rank.set_growth_period(period_of(growth));
    rank.set_priority(candidate.workload->declared.priority);
  }
  return event;
}

EventLog::EventLog(BackgroundThread& disk, const cgroups::Machine& machine,
                   const api::AgentPaths& paths)
    : disk_(disk),
      path_(paths.state_dir + "/events.json"),
      unsaved_path_(paths.run_dir + "/unsaved-evictions") {
  api::PackedEvents stored;
  load_state(path_, stored);
  for (const std::string& bytes : stored.events()) append(parse_event(bytes));
  run_guarded([&] { recover_unsaved(machine); });
}

void EventLog::recover_unsaved(const cgroups::Machine& machine) {
  const auto bytes = read_if_present(unsaved_path_);
  if (!bytes || !unsaved_.ParseFromString(*bytes)) return unsaved_.Clear();
  // If the last victim may not have been signalled and is still there, it was not evicted.
  const cgroups::Cgroup victim = machine.cgroup(unsaved_.unconfirmed_cgroup());
  if (!unsaved_.events().empty() && victim.id() == unsaved_.unconfirmed_cgroup_id() &&
      victim.is_populated())
    unsaved_.mutable_events()->RemoveLast();
  unsaved_.clear_unconfirmed_cgroup_id();
  note_unsaved();
  for (const std::string& one : unsaved_.events()) {
    const api::Event event = parse_event(one);
    const auto is_same = [&](const Entry& entry) {
      const api::Event saved = parse_event(entry.bytes);
      return saved.time() == event.time() && saved.message() == event.message();
    };
    if (std::ranges::none_of(events_, is_same)) add(event);
  }
}

// A failure must not keep the victim alive, so it is only logged.
void EventLog::note_unsaved() {
  run_guarded([&] {
    if (unsaved_.events().empty()) return remove_if_present(unsaved_path_);
    replace_file(unsaved_path_, unsaved_.SerializeAsString(), Survives::kCrash, 0600);
  });
}

void EventLog::add_eviction(const api::Event& event, const Workload& victim, const Action& kill) {
  if (std::cmp_greater_equal(unsaved_.events_size(), kMostEvents))
    unsaved_.mutable_events()->DeleteSubrange(0, 1);
  unsaved_.add_events(event.SerializeAsString());
  unsaved_.set_unconfirmed_cgroup(victim.cgroup);
  unsaved_.set_unconfirmed_cgroup_id(victim.id);
  note_unsaved();
  kill();
  unsaved_.clear_unconfirmed_cgroup_id();
  note_unsaved();
  add(event);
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
  const auto on_saved = [this, save = ++saves_](const Outcome& error) {
    if (error || save != saves_ || unsaved_.events().empty()) return;
    unsaved_.Clear();
    note_unsaved();
  };
  save_state(disk_, path_, std::make_shared<api::PackedEvents>(packed()), on_saved);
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
