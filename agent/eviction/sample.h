#pragma once

#include "cgroups/cgroup.h"
#include "resources/resource.h"
#include "resources/signal.h"

namespace allot::agent {

// One of the machine's signals, such as memory.available, at one moment.
struct Observation {
  Amount capacity;
  Amount available;
};

// The node at one moment. What could not be read is absent, and meets no threshold.
struct Sample {
  std::optional<cgroups::MemoryUse> slice{};
  std::optional<Amount> slice_tasks{};
  std::map<std::string, Observation> machine{};  // by signal
  // The highest share of time, in percent, that any workload waits for memory. Workloads that are
  // at a memory limit of their own are left out.
  std::optional<double> stall{};
  Amount scratch{};                       // bytes in the scratch directories of running workloads
  std::optional<Amount> memory_in_use{};  // by the whole machine, not counting caches
  // False from an eviction until the disk has been measured again.
  bool is_disk_current = true;

  // The slice's memory usage, or zero if it is unknown. Dirty pages are left out: they will be
  // written soon, and can then be reclaimed.
  Amount slice_memory() const { return slice ? slice->usage - slice->dirty : Amount{}; }
};

}  // namespace allot::agent
