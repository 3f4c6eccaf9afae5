#pragma once

#include <sys/types.h>

#include "resources/resource.h"
#include "systemd/properties.h"

namespace allot::agent {

using systemd::Limit;
using systemd::Limits;
using systemd::Property;

// A key of Workload::usage that is not a resource one can request.
inline constexpr const char* kInodes = "inodes";

// What a workload has declared: its resource requests, its priority and its identity.
struct Requests {
  Resources resources{};
  std::int32_t priority = 0;
  // Only a workload that allot has started has the members below. The token tells one run from
  // another of the same name.
  std::string token{};
  std::optional<Amount> storage_limit{};
  std::uint64_t replica_hash = 0;  // the hash of a replica's template; zero if not a replica
};

// A service or scope in the workload slice that has processes.
struct Workload {
  std::uint64_t id = 0;  // the inode number of its cgroup's folder
  std::string name{};
  std::string unit{};
  std::string cgroup{};
  std::optional<uid_t> manager{};  // the user whose systemd runs it, if not the system's
  Requests declared{};
  Resources usage{};     // a resource that could not be measured is absent
  Amount memory_peak{};  // the kernel's high-water mark, cache included; zero on an old kernel
  // The part of memory.current that is not in `usage`. Page cache is in `usage` only where a
  // MemoryMin keeps it from being reclaimed.
  Amount memory_cache{};
  // Set only in an entry that stands for admitted replicas without a unit. It is their number, and
  // `declared` holds the sum of their requests.
  std::optional<std::int64_t> replicas{};
};

}  // namespace allot::agent
