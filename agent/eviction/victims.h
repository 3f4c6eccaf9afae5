#pragma once

#include <map>
#include <vector>

#include "agent/workloads/workload.h"
#include "lib/text/duration.h"

namespace allot::agent {

// What the earlier victims still hold of one resource.
struct HeldByVictims {
  Amount dying{};  // by those that have lately had SIGKILL; it will be free in a moment
  Amount stuck{};  // by those that are still there long after SIGKILL
};

// Follows the workloads that have been chosen for eviction, until they are gone.
class Victims {
 public:
  // `kill_at` is when it gets SIGKILL. Adding a victim again changes that time. `all` are the
  // workloads at this moment.
  void add(const Workload& workload, Instant kill_at, const std::vector<Workload>& all);
  // `scan` is null if the workloads were not scanned.
  void observe(const std::vector<Workload>* scan, Instant now);

  bool is_empty() const { return victims_.empty(); }
  bool contains(std::uint64_t id) const { return victims_.contains(id); }
  bool is_in_grace(std::uint64_t id) const {
    return contains(id) && now_ < victims_.at(id).kill_at;
  }
  bool has_any_in_grace() const;
  bool has_any_dying() const;
  HeldByVictims held(const std::string& resource) const;
  // How much more a workload uses than when the last victim was added.
  Amount gain_since_last(const Workload& workload, const std::string& resource) const;
  // The name of a victim that has outlived SIGKILL for so long that users should be told.
  std::optional<std::string> survivor(Instant now) const;

 private:
  struct Victim {
    std::string name{};
    Resources usage{};
    Instant kill_at{};
    bool is_gone = false;
    // The usage before it began to fall, which counts until `settles_at`.
    Resources unsettled{};
    Instant settles_at{};
  };

  bool is_dying(const Victim& victim) const;

  std::map<std::uint64_t, Victim> victims_;
  std::map<std::uint64_t, Resources> usage_at_last_;
  Instant now_;
};

}  // namespace allot::agent
