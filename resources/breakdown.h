#pragma once

#include <map>
#include <string>
#include <vector>

#include "resources/policy.h"

namespace allot::inline resources {

// The machine's resources, and the limits on them that allot did not set.
struct Capacity {
  SourcedResources resources{};
  CpuSet cpus{};            // the online CPUs; empty with `allot explain --capacity`
  SourcedResources caps{};  // limits that an administrator set on the slice or its parents
  // An administrator's MemoryHigh on the workload slice or its parents. Workloads stall above it.
  std::optional<Sourced<Amount>> memory_throttle{};
  Amount kernel_memory{};  // the memory that the kernel itself uses, averaged over time
  // Memory that the kernel never gives to programs: the free pages below its watermarks, and the
  // minimum size of the ZFS cache. It is zero when a cgroup's limit is the memory capacity.
  Amount kernel_reserve{};
  // The size of the hugepage pools if the kernel counts their pages against memory limits; else
  // zero.
  Amount charged_hugepages{};
  // The machine's memory less its hugepage pools. It is set only when a cgroup's limit is the
  // memory capacity. Such a limit does not cover hugepages, so the pools are deducted only as far
  // as this amount is below the limit.
  std::optional<Amount> memory_outside_pools{};
  // By resource: the folder of the cgroup whose limit is that resource's capacity.
  std::map<std::string, std::string> bounded_by{};
  // Whether a cgroup limits the capacity and systemd is not running, as in a container.
  bool sandboxed = false;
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
  // Identifies what is asked for, without the setting's source. It is compared to tell a new excess
  // from one that the current settings already have.
  std::string demand;
  std::string message;
};

// How a node's capacity is divided, as `allot explain` shows it.
struct Breakdown {
  Sourced<std::string> preset;
  std::map<std::string, Share> shares;
  // The hard thresholds, including the preset's defaults and without those that are turned off.
  Thresholds eviction_hard;
  CpuSet workload_cpus;  // empty unless CPUs are reserved
  // New settings are refused if this is not empty. If capacity falls under settings that were
  // already accepted, they stay, and the shares are clamped to what there is.
  std::vector<ExcessSetting> excess_settings;

  Resources capacity() const;
  Resources allocatable() const;
};

// Divides capacity into reservations, eviction thresholds and allocatable. It does no I/O.
Breakdown divide_capacity(const Policy& policy, const Capacity& capacity);

}  // namespace allot::inline resources
