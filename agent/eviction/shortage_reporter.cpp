#include "agent/eviction/shortage_reporter.h"

#include "agent/eviction/shortage_causes.h"

namespace allot::agent {

// A shortage that comes and goes gets an event no more often than this.
constexpr Duration kLeastBetweenEvents = std::chrono::seconds{30};

void ShortageReporter::report(const EvictionDecision& decision, Amount unowned) {
  const ThresholdMet& met = decision.met;
  Shortage& shortage = shortages_[met.key()];
  if (shortage.has_event) return;
  api::Event event = make_event(decision, api::kShortage, clock_.wall_time());
  if (!std::exchange(shortage.is_present, true)) {
    shortage.condition = met.condition();
    shortage.message = event.message();
    on_change_();
  }
  if (shortage.last_event_at && clock_.now() - *shortage.last_event_at < kLeastBetweenEvents)
    return;
  shortage.has_event = true;
  shortage.last_event_at = clock_.now();

  const auto search = [&stats = stats_, met, unowned, slice = stats_.target().slice] {
    if (met.scope == Scope::kMachine)
      return name_consumer(stats.machine(), slice, stats.state_dir(), met.resource);
    return met.resource == kMemory && unowned >= 16_MiB ? name_leftovers(stats.machine(), unowned)
                                                        : "";
  };
  // The event is added even if the search fails.
  const auto add_event = [this, event, &shortage](const Outcome& /*error*/,
                                                  const std::string& cause) {
    api::Event whole = event;
    if (!cause.empty()) whole.mutable_message()->append("; " + cause);
    shortage.message = whole.message();
    events_.add(whole);
    on_change_();
  };
  searcher_.compute(search, add_event, met.key());
}

void ShortageReporter::end_all_but(const std::vector<ThresholdMet>& still_met) {
  for (auto& [key, shortage] : shortages_) {
    if (std::ranges::count(still_met, key, &ThresholdMet::key) > 0) continue;
    shortage.is_present = shortage.has_event = false;
  }
}

std::string ShortageReporter::explain(ConditionType condition, const EvictionPolicy& policy) const {
  for (const auto& [key, shortage] : shortages_) {
    if (shortage.is_present && shortage.condition == condition) return shortage.message;
  }
  for (const ThresholdMet& met : policy.thresholds_met()) {
    if (met.soft && met.condition() == condition)
      return met.signal + " is below its soft threshold";
  }
  return fmt::format("a threshold was met within the last {}; see 'allot events'",
                     format_duration(policy.rules().settings.transition));
}

}  // namespace allot::agent
