#pragma once

#include <map>
#include <optional>
#include <string>

#include "resources/cpu_set.h"
#include "resources/resource.h"
#include "resources/threshold.h"

namespace allot::inline resources {

// An override is a value from `allot set`.
enum class SourceKind { kOther, kOverride };

// A value and where it came from, such as "config.yaml:4", "--reserved" or "preset general".
template <typename Value>
struct Sourced {
  Value value{};
  std::string source{};  // only for showing to users
  SourceKind kind = SourceKind::kOther;
};

using SourcedResources = std::map<std::string, Sourced<Amount>>;
using Thresholds = std::map<std::string, Sourced<Threshold>>;

Resources amounts_of(const SourcedResources& resources);

// The settings that decide how capacity is divided.
struct Policy {
  std::optional<Sourced<std::string>> preset;
  SourcedResources system_reserved;
  SourcedResources reserved;
  SourcedResources allocatable;
  Sourced<CpuSet> reserved_cpus;
  Thresholds eviction_hard;
  // Names the KubeletConfiguration whose evictionHard has replaced the default thresholds.
  std::optional<std::string> default_thresholds_dropped_by;
  std::optional<Sourced<Amount>> max_pods;
  Amount pods_per_core;
  bool subtract_kernel_usage = false;
};

}  // namespace allot::inline resources
