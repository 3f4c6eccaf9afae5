#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "resources/cpu_set.h"

// The resource-control properties of a unit that allot sets.
namespace allot::systemd {

enum class Property {
  kMemoryMax,
  kMemoryHigh,
  kMemoryMin,
  kMemoryLow,
  kMemorySwapMax,
  kCpuWeight,
  kCpuQuota,
  kAllowedCpus,
  kTasksMax,
};

// A property's value: CPU numbers for AllowedCPUs, otherwise bytes, millicores, tasks or a weight.
struct Limit {
  Amount amount{};
  CpuSet cpus{};
  bool operator==(const Limit& other) const = default;
};

using Limits = std::map<Property, Limit>;

struct PropertyInfo {
  Property property;
  const char* name;         // in a unit file
  const char* bus_name;     // on D-Bus
  const char* kernel_file;  // in the unit's cgroup
};

std::span<const PropertyInfo> all_properties();
const PropertyInfo& property_info(Property property);
std::optional<Property> find_property(std::string_view name);

// The value that stands for "not set": zero for MemoryMin and MemoryLow, an empty set for
// AllowedCPUs, and otherwise unlimited. `stricter` prefers any other value to it.
Limit unset(Property property);
Limit value_or_unset(const Limits& limits, Property property);

// The stricter of two values: the lower limit, the higher MemoryMin or MemoryLow, or the CPUs that
// are in both sets. If the sets share no CPU, `theirs` wins.
Limit stricter(Property property, const Limit& ours, const Limit& theirs);

// Whether two values are equal after the rounding that systemd and the kernel do: memory down to
// pages, and CPUQuota down to a whole percent.
bool equivalent(Property property, const Limit& left, const Limit& right);

// What percentages in a unit file refer to.
struct Totals {
  Amount memory;
  Amount tasks;
};

// Parses a value as a unit file writes it. Returns nothing for text that systemd would ignore.
std::optional<Limit> parse_limit(Property property, std::string_view text, const Totals& totals);
std::string format_limit(Property property, const Limit& limit);

}  // namespace allot::systemd
