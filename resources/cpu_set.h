#pragma once

#include <set>
#include <string>
#include <string_view>

#include "resources/amount.h"

namespace allot::inline resources {

// CPU numbers.
using CpuSet = std::set<int>;

// Parses a list of CPUs such as "0-1,3". Spaces may replace the commas, as in systemd.
CpuSet parse_cpu_set(std::string_view text);
std::string format_cpu_set(const CpuSet& cpus);

CpuSet intersection(const CpuSet& left, const CpuSet& right);
CpuSet without(const CpuSet& all, const CpuSet& taken);

inline Amount cpu_amount(const CpuSet& cpus) {
  return (1_cpus).scaled(static_cast<std::int64_t>(cpus.size()), 1);
}

}  // namespace allot::inline resources
