#include "resources/cpu_set.h"

#include <bitset>

#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot::inline resources {

CpuSet parse_cpu_set(std::string_view text) {
  constexpr int kMostCpus = 8192;  // the kernel's largest NR_CPUS
  // Ranges go through a mask, so that many overlapping ones stay cheap.
  std::bitset<kMostCpus> mask;
  int highest = -1;
  for (const std::string_view range : split(text, ", ")) {
    const auto ends = cut(range, '-').value_or(std::pair{range, range});
    const int first = to_number<int>(ends.first).value_or(-1);
    const int last = to_number<int>(ends.second).value_or(-1);
    if (first < 0 || last < first || last >= kMostCpus) {
      throw bad_input("{} is not a list of CPUs; write one like 0-1,4, with numbers below {}",
                      quote(text), kMostCpus);
    }
    mask |= (~std::bitset<kMostCpus>{} >> (kMostCpus - 1 - last + first)) << first;
    highest = std::max(highest, last);
  }
  CpuSet cpus;
  for (int cpu = 0; cpu <= highest; ++cpu) {
    if (mask[cpu]) cpus.insert(cpus.end(), cpu);
  }
  return cpus;
}

std::string format_cpu_set(const CpuSet& cpus) {
  std::string text;
  for (const int cpu : cpus) {
    if (!cpus.contains(cpu - 1)) {
      text += fmt::format("{}{}", text.empty() ? "" : ",", cpu);
    } else if (!cpus.contains(cpu + 1)) {
      text += fmt::format("-{}", cpu);
    }
  }
  return text;
}

CpuSet intersection(const CpuSet& left, const CpuSet& right) {
  return without(left, without(left, right));
}

CpuSet without(const CpuSet& all, const CpuSet& taken) {
  CpuSet rest = all;
  for (const int cpu : taken) rest.erase(cpu);
  return rest;
}

}  // namespace allot::inline resources
