#pragma once

#include <map>
#include <string>
#include <vector>

#include "resources/policy.h"

namespace allot::inline resources {

// The machine's resources, and the limits on them that allot did not set.
struct Capacity {
  SourcedResources resources{};
  CpuSet cpus{};            // empty when the machine is only described
  SourcedResources caps{};  // limits that an administrator set on the slice or its parents
  // An administrator's MemoryHigh on the workload slice or its parents. Workloads stall above it.
  std::optional<Sourced<Amount>> memory_throttle{};
  Amount kernel_memory{};  // smoothed
  // Set when a cgroup's limit is the memory capacity. Such a limit does not cover hugepages, so
  // their pools matter only if they leave the machine less than that.
  std::optional<Amount> memory_outside_pools{};
  std::map<std::string, std::string> bounded_by{};  // a cgroup's folder, by the resource it limits
  bool sandboxed = false;  // a cgroup limit bounds it, and there is no systemd
};

// An amount that is subtracted from capacity, such as a reservation.
struct Deduction {
  std::string name;
  Amount amount;
  std::string source;
  SourceKind kind = SourceKind::kOther;
};

inline constexpr const char* kSystemReserved = "system-reserved";
inline constexpr const char* kReserved = "reserved";

// The division of one resource: capacity - deductions = limit, limit - threshold = allocatable.
struct Share {
  Sourced<Amount> capacity{};
  std::vector<Deduction> deductions{};
  Amount limit{};
  Sourced<Amount> threshold{};
  Sourced<Amount> allocatable{};  // has a source only when it is explicit

  bool is_explicit() const { return !allocatable.source.empty(); }
  Amount deducted(std::string_view name) const;
};

// A setting that asks for more than there is.
struct ExcessSetting {
  std::string demand;  // identifies the resource and amount, without the setting's source
  std::string message;
};

// How a node's capacity is divided, as `allot explain` shows it.
struct Breakdown {
  Sourced<std::string> preset;
  std::map<std::string, Share> shares;
  Thresholds eviction_hard;  // with the preset's filled in and those that are off left out
  CpuSet workload_cpus;      // empty unless CPUs are reserved
  // New settings are refused if this is not empty. If capacity falls under settings that were
  // already accepted, they stay, and the shares are clamped to what there is.
  std::vector<ExcessSetting> excess_settings;

  Resources capacity() const;
  Resources allocatable() const;
};

// Divides capacity into reservations, eviction thresholds and allocatable. It does no I/O.
Breakdown divide_capacity(const Policy& policy, const Capacity& capacity);

}  // namespace allot::inline resources
