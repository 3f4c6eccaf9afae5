#include "agent/eviction/story.h"

#include "api/fields.h"
#include "errors/error.h"

namespace allot {
namespace {

constexpr std::size_t kLongestRanking = 8;

std::string describe_victim(const Candidate& victim, const std::string& resource) {
  const auto show = [&](Amount amount) { return format_rounded(resource, amount); };
  const std::string request =
      victim.request.is_zero() ? "no request" : "a request of " + show(victim.request);
  return fmt::format("{} used {} of {} with {}{}", victim.workload->name, show(victim.usage),
                     resource == kPid ? "the tasks" : resource, request,
                     victim.growth.is_zero() ? "" : ", and was growing");
}

}  // namespace

v1::Event tell(const Verdict& verdict, const char* type) {
  const Alarm& alarm = verdict.alarm;
  api::Event event;
  event.set_time(format_time(wall_now()));
  event.set_type(type);
  event.set_signal(alarm.signal);
  event.mutable_readings()->insert(alarm.readings.begin(), alarm.readings.end());
  if (const auto& victim = verdict.victim) {
    event.set_workload(victim->workload->name);
    event.set_unit(victim->workload->unit);
    event.set_token(victim->workload->booking.token);
    event.set_message(
        fmt::format("{}; {}", alarm.summary, describe_victim(*victim, alarm.resource)));
  } else {
    event.set_message(fmt::format("{}; nobody is evicted: {}", alarm.summary, verdict.why_nobody));
  }
  for (const Candidate& candidate :
       std::span(verdict.ranking).first(std::min(verdict.ranking.size(), kLongestRanking))) {
    api::Rank& rank = *event.add_ranking();
    rank.set_workload(candidate.workload->name);
    rank.set_usage(format_amount(alarm.resource, candidate.usage));
    rank.set_request(format_amount(alarm.resource, candidate.request));
    rank.set_growth(format_amount(alarm.resource, candidate.growth));
    rank.set_priority(candidate.workload->booking.priority);
  }
  return event;
}

}  // namespace allot
