#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/eviction/readings.h"
#include "settings/settings.h"

namespace allot {

struct EvictionRules {
  Thresholds hard{};
  EvictionSettings settings{};
  std::optional<Amount> memory_line{};      // nothing if the slice's memory is not watched
  Amount memory_gap = Amount::unlimited();  // from the line to MemoryMax
  Amount most_tasks = Amount::unlimited();
  Resources must_fit{};  // allocatable, once the time given by --evict-after is up
};

// A threshold that is met.
struct Alarm {
  std::string signal;
  std::string resource;  // a key of Workload::usage
  bool soft = false;
  bool due = false;  // its grace period, if any, is over
  Amount deficit{};  // to get back to the threshold
  Amount wanted{};   // with the minimum reclaim
  std::string summary{};
  std::map<std::string, std::string> readings{};

  std::string key() const { return signal + (soft ? " soft" : ""); }
  bool is_shrink() const { return signal.ends_with(kShrink); }
};

// "MemoryPressure", "DiskPressure" or "PIDPressure".
std::string condition_of(const std::string& resource);

// Thresholds, grace periods, minimum reclaim and pressure conditions, as kubelet has them.
class Alarms {
 public:
  // The alarms that stand now, memory first and hard before soft.
  std::vector<Alarm> update(const EvictionRules& rules, const Readings& readings,
                            std::size_t workloads, Instant now);

  // An eviction ends the stall so far; the average takes a while to show that.
  void restart_stall() { since_.erase(kMemoryStall); }

  // Each lasts for the transition period after its last alarm.
  std::set<std::string> pressures(Duration transition, Instant now) const;

 private:
  std::map<std::string, Instant> since_;      // by Alarm::key
  std::map<std::string, Instant> last_seen_;  // by condition
  std::set<std::string> standing_;
};

// An alarm that the readings would raise under `next`, and do not under `present`.
std::optional<Alarm> first_new_alarm(const EvictionRules& present, const EvictionRules& next,
                                     const Readings& readings, std::size_t workloads);

// Only then can a stall be the workloads' doing.
bool is_near_line(const EvictionRules& rules, const Readings& readings);

}  // namespace allot
