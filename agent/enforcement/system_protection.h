#pragma once

#include "agent/enforcement/slice_limits.h"

// Sizes the memory protection of system.slice.
//
// The reservation pays for more than system.slice: for the kernel's own memory, for the pages that
// it keeps free, and for logins and all else outside both slices. If system.slice were guaranteed
// the whole reservation, it would fill that with page cache, and the rest would come out of
// allocatable. So it gets two smaller protections:
//
//   MemoryMin  its working memory and a little cache. The kernel would sooner kill than reclaim
//              this. The cache in it stays below half of the hard eviction threshold, so it fits
//              between allocatable and an empty machine whatever else happens.
//   MemoryLow  what the others leave of the reservation. The kernel reclaims this last.
//
// For example, 300Mi is reserved and the threshold is 100Mi. system.slice needs 40Mi, and all
// outside the workload slice 170Mi. MemoryMin is 40 + 25 = 65Mi, and MemoryLow 300 - 130 = 170Mi.
namespace allot::agent {

// The memory outside the workload slice that the kernel cannot reclaim.
struct SystemMemory {
  Amount outside{};       // all of it, including the pages that the kernel keeps free
  Amount system_slice{};  // the part that is in system.slice
};

// Replaces the MemoryMin and MemoryLow in `limits`, where MemoryLow is the whole reservation. A
// value that is `in_force` stays while it is near enough, so that noise changes nothing.
void fit_system_protection(const SystemMemory& memory, Amount threshold, const Limits& in_force,
                           Limits& limits);

}  // namespace allot::agent
