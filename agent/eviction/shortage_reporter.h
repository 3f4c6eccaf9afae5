#pragma once

#include "agent/eviction/event_log.h"
#include "agent/eviction/stats_provider.h"

namespace allot::agent {

// The slice's memory that belongs to no running workload.
struct UnownedMemory {
  Amount total;   // zero if it is too little to count
  Amount shared;  // the most of it that can be in tmpfs or shared memory segments
};

// Explains shortages, and memory that no workload owns. A shortage is a threshold that is met while
// nobody is evicted for it.
class ShortageReporter {
 public:
  ShortageReporter(EventLoop& loop, const StatsProvider& stats, EventLog& events, Action on_change)
      : clock_(loop.clock()),
        stats_(stats),
        events_(events),
        on_change_(std::move(on_change)),
        searcher_(loop) {}

  // Searches for what uses the resource, and then adds an event for the shortage. A shortage gets
  // at most one event, however long it lasts.
  void report(const EvictionDecision& decision, UnownedMemory unowned);
  void end_all_but(const std::vector<ThresholdMet>& still_met);
  // Takes the latest figure for the slice's memory that belongs to no workload. When that has
  // changed by more than noise, it searches for what holds it.
  void follow_unowned(UnownedMemory memory);
  Amount unowned() const { return unowned_; }
  const std::string& unowned_holder() const { return unowned_holder_; }
  // The message of a pressure condition that is true.
  std::string explain(ConditionType condition, const EvictionPolicy& policy) const;

 private:
  struct Shortage {
    ConditionType condition;
    std::string message;
    bool is_present = false;
    bool has_event = false;
    std::optional<Instant> last_event_at;
  };

  const Clock& clock_;
  const StatsProvider& stats_;
  EventLog& events_;
  Action on_change_;
  std::map<std::string, Shortage> shortages_;  // by ThresholdMet::key
  Amount unowned_;
  std::string unowned_holder_;
  BackgroundThread searcher_;
};

}  // namespace allot::agent
