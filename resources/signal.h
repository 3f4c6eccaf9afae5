#pragma once

#include <string>
#include <string_view>
#include <vector>

// The names of the eviction signals. A signal is a measurement that can cause an eviction.
namespace allot::inline resources {

// The signals that take a threshold, as in kubelet.
inline constexpr const char* kMemoryAvailable = "memory.available";
inline constexpr const char* kDiskAvailable = "nodefs.available";
inline constexpr const char* kInodesFree = "nodefs.inodesFree";
inline constexpr const char* kPidAvailable = "pid.available";

inline constexpr const char* kSliceMemory = "allocatableMemory.available";
inline constexpr const char* kSlicePids = "allocatablePid.available";
inline constexpr const char* kMemoryStall = "memory.stall";
inline constexpr const char* kStorageLimit = "ephemeral-storage.limit";
// A suffix, as in "memory.shrink": usage still exceeds a lowered allocatable after the time given
// with `allot set --evict-after`.
inline constexpr const char* kShrink = ".shrink";

// The signals that can cause an eviction on any node.
std::vector<std::string> usual_signals();

// Whether the signal counts tasks or inodes, rather than bytes.
bool is_counted(std::string_view signal);

// Parses the name of one of kubelet's signals. Refuses any other, and suggests the nearest match.
std::string parse_signal_name(std::string_view text);

}  // namespace allot::inline resources
