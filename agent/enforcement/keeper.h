#pragma once

#include "agent/enforcement/enforcer.h"
#include "agent/enforcement/shrink.h"

namespace allot {

// Of the last ten minutes.
struct Peaks {
  Amount memory;
  Amount tasks;
  Amount pinned_cache;  // at present
};

// What the running work needs from the line.
struct Load {
  Amount requests;
  bool must_fit = false;
  bool wants_tripwire = true;
  // Asked for only while shrinking, since it takes a scan.
  std::function<Peaks()> measure;
};

// How an allocation is being held.
struct Hold {
  std::optional<Shortfall> shortfall{};
  std::string slice{};
  std::optional<Amount> line{};  // of the workloads' memory; above allocatable while shrinking
  Amount limit{};                // its MemoryMax
  Amount most_tasks = Amount::unlimited();  // its TasksMax, which is held up in the same way
  bool has_tripwire = false;
  bool more_steps = false;
  SliceLimits in_kernel{};
};

// One pass: plans the limits, lowers none further than is safe, and has them applied.
// The workload slice must just have been inspected.
Hold hold(const Settings& settings, const Allocation& allocation, const Load& load,
          const Machine& machine, Ledger& ledger, Enforcer& enforcer);

// system.slice's CPU weight, from its last inspection.
Amount system_weight(const UnitState& system);

}  // namespace allot
