#pragma once

#include <map>
#include <string>
#include <vector>

#include "resources/policy.h"

namespace allot::inline resources {

// What the machine offers.
struct Capacity {
  SourcedResources resources{};
  CpuSet cpus{};            // empty when the machine is only described
  SourcedResources caps{};  // an administrator's own, on the workload slice or its parents
  // Their MemoryHigh there, past which workloads would only stall.
  std::optional<Sourced<Amount>> memory_throttle{};
  Amount kernel_memory{};  // smoothed
  // Set when a cgroup's limit is the memory capacity. Such a limit does not cover hugepages, so
  // their pools matter only if they leave the machine less than that.
  std::optional<Amount> memory_outside_pools{};
  std::map<std::string, std::string> bounded_by{};  // a cgroup's folder, by the resource it limits
  bool sandboxed = false;  // a cgroup limit bounds it, and there is no systemd
};

// One line of a subtraction.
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
  std::string demand;  // what is asked for, whoever asks
  std::string message;
};

struct Allocation {
  Sourced<std::string> preset;
  std::map<std::string, Share> shares;
  Thresholds eviction_hard;  // with the preset's filled in and those that are off left out
  CpuSet workload_cpus;      // empty unless CPUs are reserved
  // New settings with any are refused; under accepted ones, the shares are clamped.
  std::vector<ExcessSetting> excess_settings;

  Resources capacity() const;
  Resources allocatable() const;
};

Allocation allocate(const Policy& policy, const Capacity& capacity);

}  // namespace allot::inline resources
