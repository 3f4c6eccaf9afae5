#pragma once

#include "cgroups/cgroup.h"

// Lowers limits without killing. The kernel kills at once if MemoryMax is set below usage, so when
// allocatable falls, the limits follow it down only as far as the running work lets them.
namespace allot::agent {

// The lowest MemoryMax or MemoryHigh that the workload slice gets, since systemd refuses zero.
inline constexpr Amount kLeastMemory = 1_MiB;

// The room between the two limits is the gap, in which allot evicts before the kernel kills.
struct MemoryLimits {
  Amount eviction_limit;  // usage above this evicts; the tripwire, MemoryHigh, is set here
  Amount max;             // MemoryMax
  // Whether the next pass can lower the limits further. They fall in steps because systemd blocks
  // while the kernel reclaims memory down to a new limit.
  bool more_steps = false;
};

struct MemoryDemand {
  cgroups::MemoryUse now{};
  Amount peak{};  // over the last ten minutes, of the workloads that still run
  Amount requests{};
  bool must_fit = false;  // the deadline of `allot set --evict-after` has passed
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
// The limits stay there until the peak is ten minutes old, the work ends or --evict-after is due.
// Had the peak been 100 or less, they would have gone all the way.
MemoryLimits next_memory_limits(const MemoryLimits& goal, std::optional<Amount> eviction_limit,
                                Amount max, const MemoryDemand& demand);

// The TasksMax to set next on the way down to `goal`. It keeps room above `peak`, the recent
// highest number of tasks, because every fork fails in a slice that is at its TasksMax.
Amount next_tasks_max(Amount goal, Amount in_force, Amount peak);

}  // namespace allot::agent
