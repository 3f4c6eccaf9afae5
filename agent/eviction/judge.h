#pragma once

#include <map>
#include <set>
#include <vector>

#include "agent/eviction/alarms.h"
#include "agent/eviction/growth.h"
#include "agent/eviction/ranking.h"

namespace allot {

struct Verdict {
  Alarm alarm;
  std::vector<Candidate> ranking{};  // points into the judge's workloads
  std::optional<Candidate> victim{};
  std::string why_nobody{};
};

// Decides who is evicted. It does no I/O, and time is an argument.
class Judge {
 public:
  // Returns whether a threshold has changed.
  bool set_rules(EvictionRules rules);
  const EvictionRules& rules() const { return rules_; }

  void recall(const EarlierUsage& earlier) {
    for (auto& [resource, growth] : growth_) growth.recall(earlier);
  }
  // `scan` is the workloads, if they were read along with the readings.
  void observe(const Readings& readings, std::optional<std::vector<Workload>> scan, Instant now);

  const std::vector<Alarm>& alarms() const { return standing_; }
  const std::vector<Workload>& workloads() const { return workloads_; }
  std::set<std::string> pressures(Instant now) const;

  // Uses the last scan, so that must be fresh.
  Verdict decide(const Alarm& alarm) const;

  // A workload that has outgrown its own limit on scratch space.
  std::optional<Verdict> over_storage_limit() const;

  // The victim is not chosen again, even if it cannot die.
  void note_eviction(std::uint64_t id);

  // The slice's memory over the last ten minutes, counting only the workloads that still run.
  Amount memory_peak() const { return growth_.at(kMemory).peaks() + unowned_memory_; }
  Amount sampled_memory_peak() const {
    return growth_.at(kMemory).sampled_peaks() + unowned_memory_;
  }
  Amount task_peak() const { return growth_.at(kPid).peaks(); }
  // What is charged to the slice and belongs to no running workload, such as files left in tmpfs.
  Amount unowned_memory() const { return unowned_memory_; }

  // The smallest change of a resource that tells anything.
  Amount resolution(const std::string& resource) const;

 private:
  Amount total(const std::string& resource) const;
  void assign_blame(const Readings& readings, const Resources& grew, Instant now);
  std::vector<Candidate> candidates(const std::string& resource, bool growth_is_cause) const;

  EvictionRules rules_;
  Alarms alarms_;
  std::vector<Alarm> standing_;
  std::vector<Workload> workloads_;
  std::map<std::string, Growth> growth_{{kMemory, Growth{kMemory}},
                                        {kPid, Growth{kPid}},
                                        {kStorage, Growth{kStorage}},
                                        {kInodes, Growth{kInodes}}};
  std::map<std::string, Blame> blame_;  // by signal
  Resources capacity_;
  Amount unowned_memory_;
  std::set<std::string> begun_outside_;  // standing alarms that the workloads did not bring about
  std::set<std::uint64_t> evicted_;
};

}  // namespace allot
