#pragma once

#include "agent/enforcement/system_protection.h"
#include "cgroups/cgroup.h"
#include "resources/resource.h"
#include "resources/signal.h"

namespace allot::agent {

// One of the machine's signals, such as memory.available, at one moment.
struct Observation {
  Amount capacity;
  Amount available;
};

// The workload that waits for memory most, and for what percentage of the time.
struct Stall {
  double percent = 0;
  std::uint64_t workload = 0;
  std::int64_t total = 0;  // microseconds that it has waited since it started
  // Whether it has waited since the reading before. The percentage outlasts a stall by many
  // seconds.
  bool is_ongoing = true;
};

// The least change in the slice's usage that causes a new scan of the workloads. `resolution` is
// the smallest change that is clearly more than noise.
constexpr Amount scan_step(Amount resolution) { return resolution.percent(25); }

// The kernel charges memory in batches, so a slice at its tripwire swings this far to either side.
constexpr Amount kTripwireSwing = 1_MiB;

// How often the kernel has tried to reclaim since the slice was made.
struct ReclaimAttempts {
  Amount at_tripwire{};
  Amount inside{};  // at the limits of cgroups inside the slice
};

// The node at one moment. What could not be read is absent, and meets no threshold.
struct Sample {
  std::optional<cgroups::MemoryUse> slice{};
  std::optional<Amount> slice_tasks{};
  std::map<std::string, Observation> machine{};  // by signal
  std::optional<Stall> stall{};  // Workloads that are at a memory limit of their own are left out.
  Amount above_tripwire{};       // by how much the slice's memory.current exceeds its memory.high
  std::optional<ReclaimAttempts> reclaim_attempts{};  // nothing if clearly below memory.high
  std::optional<SystemMemory> system{};
  // Whether system.slice's MemoryMin could pin more cache than there is room for.
  bool is_system_overprotected = false;
  Amount scratch{};                       // bytes in the scratch directories of running workloads
  std::optional<Amount> memory_in_use{};  // by the whole machine, not counting caches
  // False from an eviction until the disk has been measured again.
  bool is_disk_current = true;

  // The slice's memory usage, or zero if it is unknown.
  Amount slice_memory() const { return slice ? slice->working() : Amount{}; }
};

}  // namespace allot::agent
