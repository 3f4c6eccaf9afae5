#pragma once

#include "cgroups/cgroup.h"

// Lowers limits without killing. The kernel kills at once if MemoryMax is set below usage, so when
// allocatable falls, the limits follow it down only as far as the running work lets them.
namespace allot::agent {

// systemd refuses a memory limit of zero.
inline constexpr Amount kLeastMemory = 1_MiB;

// The room between the two limits is the gap, in which allot evicts before the kernel kills.
struct MemoryLimits {
  Amount eviction_limit;  // usage above this evicts; the tripwire, MemoryHigh, is set here
  Amount max;             // MemoryMax
  // The limits could go lower now, but PID 1 does the reclaiming and must stay responsive.
  bool more_steps = false;
};

struct MemoryDemand {
  cgroups::MemoryUse now{};
  Amount peak{};  // over the last ten minutes, of the workloads that still run
  Amount requests{};
  bool must_fit = false;  // the time given by --evict-after is up
};

// The limits to set next on the way down to `goal`. `eviction_limit` and `max` are those in force.
//
// An example, in MiB. The limits are 1024 and 1124, and the goal is 100 and 200, so the gap is
// 100. The workloads use 200, peaked at 300 and request nothing. With page cache, 900 is charged.
//
//   The work needs its peak and a tenth, 330, which is more than its requests.
//   One pass reclaims at most 256 of what is charged.
//
//   pass   charged   eviction limit          MemoryMax   more steps
//   1      900       900 - 256 = 644         744         yes
//   2      644       644 - 256 = 388         488         yes
//   3      388       330, what work needs    430         no
//
// The limits rest there until the peak ages out, the work ends or --evict-after is due.
MemoryLimits next_memory_limits(const MemoryLimits& goal, std::optional<Amount> eviction_limit,
                                Amount max, const MemoryDemand& demand);

// The same for TasksMax, at which every fork in the slice fails.
Amount next_tasks_max(Amount goal, Amount in_force, Amount peak);

}  // namespace allot::agent
