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

// What a workload has declared.
struct Requests {
  Resources resources{};
  std::int32_t priority = 0;
  // Only `allot run` sets these. The token tells one run from another of the same name.
  std::string token{};
  std::optional<Amount> storage_limit{};
  std::uint64_t replica_hash = 0;  // of its template, if the hub has placed it
};

// A service or scope in the workload slice that has processes.
struct Workload {
  std::uint64_t id = 0;  // of its cgroup
  std::string name{};
  std::string unit{};
  std::string cgroup{};
  std::optional<uid_t> manager{};  // the user whose systemd runs it, if not the system's
  Requests declared{};
  Resources usage{};     // a resource that could not be measured is absent
  Amount memory_peak{};  // the kernel's high-water mark, cache included; zero on an old kernel
  // Cache that its MemoryMin keeps from reclaim, and that therefore counts as usage.
  std::optional<Amount> memory_pinned{};
  Amount memory_cache{};  // what is charged to it now and is not usage
  // For room that is the hub's and has no unit: how many replicas the requests add up.
  std::optional<std::int64_t> replicas{};
};

}  // namespace allot::agent
