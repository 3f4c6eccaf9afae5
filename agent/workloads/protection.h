#pragma once

#include <vector>

#include "agent/workloads/workload.h"
#include "cgroups/memory.h"

// Follows MemoryMin and MemoryLow down the workload slice's tree of cgroups, by the kernel's rules:
//
//   - A direct child of the slice has the protection that it asks for.
//   - Below that, children can claim only what their parent has. Greater claims are scaled down.
//   - What no child has claimed is shared among them by their usage, if cgroup2 is mounted with
//     memory_recursiveprot, as systemd mounts it.
namespace allot::agent {

// A workload, or a slice or a user's manager that has workloads below it.
struct CgroupNode {
  Amount min{};              // memory.min
  Amount protection{};       // the larger of memory.min and memory.low
  cgroups::MemoryUse use{};  // of a slice, read only if a MemoryMin reaches it
  bool is_user_manager = false;
  std::optional<Workload> workload{};
  std::vector<CgroupNode> children{};
  Amount unreadable_requests{};  // the memory requests of workloads below that could not be read
};

// Returns the page cache that the slice cannot reclaim because of a MemoryMin below it, and adds
// each workload's part to that workload's usage. The rest is the cache of work that has ended.
//
// For example, a sub-slice has MemoryMin=160M, and its one unit has 10Mi of its own and 200Mi of
// cache. Then 150Mi is pinned. If only the unit had that MemoryMin, nothing would be.
Amount count_pinned_cache(CgroupNode& slice, bool shares_protection);

// Returns the workloads. A sub-slice's protection that none of its workloads has requested becomes
// their request, except for those that allot started. A user's units together request no more than
// the user's manager was given.
std::vector<Workload> workloads_with_requests(CgroupNode slice, bool shares_protection);

}  // namespace allot::agent
