#include "agent/eviction/shortage_reporter.h"

#include "agent/eviction/consumers.h"
#include "lib/log/log.h"

namespace allot::agent {
namespace {

// A shortage that comes and goes gets an event no more often than this.
constexpr Duration kLeastBetweenEvents = std::chrono::seconds{30};

}  // namespace

void ShortageReporter::report(const EvictionDecision& decision, UnownedMemory unowned) {
  const ThresholdMet& met = decision.met;
  Shortage& shortage = shortages_[met.key()];
  if (shortage.has_event) return;
  api::Event event = make_event(decision, api::kShortage, clock_);
  if (!std::exchange(shortage.is_present, true)) {
    shortage.condition = met.condition();
    shortage.message = event.message();
    on_change_();
  }
  if (shortage.last_event_at && clock_.now() - *shortage.last_event_at < kLeastBetweenEvents)
    return;
  shortage.has_event = true;
  shortage.last_event_at = clock_.now();

  const auto find_cause = [&stats = stats_, met, unowned, slice = stats_.target().slice] {
    if (met.scope == Scope::kMachine)
      return describe_consumer(stats.machine(), slice, stats.state_dir(), met.resource);
    if (met.resource != kMemory || unowned.total.is_zero()) return std::string{};
    return describe_unowned(unowned.total, describe_shared_memory(stats.machine(), unowned.shared));
  };
  // The event is added even if the search fails.
  const auto add_event = [this, event, &shortage](const Outcome& error, const std::string& cause) {
    if (error) log(Severity::kError, error->what());
    api::Event whole = event;
    if (!cause.empty()) whole.mutable_message()->append("; " + cause);
    shortage.message = whole.message();
    events_.add(whole);
    on_change_();
  };
  searcher_.compute(find_cause, add_event, met.key());
}

void ShortageReporter::follow_unowned(UnownedMemory memory) {
  const Amount unowned = memory.total;
  const bool is_same = unowned.is_zero() == unowned_.is_zero() &&
                       distance(unowned, unowned_) < std::max(kLeastUnowned, unowned_.percent(2));
  if (is_same) return;
  unowned_ = unowned.rounded_down_to(1_MiB);
  unowned_holder_.clear();
  on_change_();
  if (unowned.is_zero()) return;
  const auto on_found = [this, searched = unowned_](const Outcome& error,
                                                    const std::string& holder) {
    if (error) log(Severity::kError, error->what());
    if (searched != unowned_) return;
    unowned_holder_ = holder;
    on_change_();
  };
  searcher_.compute(
      [&stats = stats_, memory] { return describe_shared_memory(stats.machine(), memory.shared); },
      on_found, "unowned");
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
