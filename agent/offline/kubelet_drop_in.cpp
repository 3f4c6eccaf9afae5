#include "agent/offline/kubelet_drop_in.h"

#include <fmt/format.h>

namespace allot::agent {
namespace {

using Section = std::map<std::string, std::string>;

std::string section_text(std::string_view key, const Section& section) {
  std::string text = section.empty() ? "" : fmt::format("{}:\n", key);
  for (const auto& [name, value] : section) text += fmt::format("  {}: \"{}\"\n", name, value);
  return text;
}

}  // namespace

std::string kubelet_drop_in(const Settings& settings, const Breakdown& breakdown) {
  Section hard{{kMemoryAvailable, "0%"}, {kDiskAvailable, "0%"}, {kInodesFree, "0%"}};
  for (const auto& [signal, threshold] : breakdown.eviction_hard)
    hard[signal] = threshold.value.text();
  const Amount pools = hugepage_total(breakdown.capacity());

  Section system;
  Section reserved;
  for (const std::string name : {kCpu, kMemory, kStorage, kPid}) {
    const auto found = breakdown.shares.find(name);
    if (found == breakdown.shares.end()) continue;
    const Share& share = found->second;
    // Deductions for which kubelet has no setting become part of systemReserved.
    Amount rest = share.capacity.value - share.allocatable.value - share.deducted(kReserved) -
                  (name == kMemory ? pools : Amount{});
    const std::string signal = name == kMemory    ? kMemoryAvailable
                               : name == kStorage ? kDiskAvailable
                                                  : "";
    if (const auto threshold = breakdown.eviction_hard.find(signal);
        threshold != breakdown.eviction_hard.end()) {
      const Amount level = threshold->second.value.of(share.capacity.value);
      if (level > rest) hard[signal] = rest.is_zero() ? "0%" : format_amount(name, rest);
      rest = rest - level;
    }
    system[name] = format_amount(name, rest);
    reserved[name] = format_amount(name, share.deducted(kReserved));
  }

  Section soft;
  Section grace;
  for (const auto& [signal, threshold] : settings.eviction.soft) {
    if (threshold.value.is_off()) continue;
    soft[signal] = threshold.value.text();
    grace[signal] = format_duration(settings.eviction.soft_grace.at(signal));
  }
  std::string text = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" +
                     section_text("systemReserved", system) +
                     section_text("kubeReserved", reserved) + section_text("evictionHard", hard) +
                     section_text("evictionSoft", soft) +
                     section_text("evictionSoftGracePeriod", grace);
  if (const CpuSet& cpus = settings.policy.reserved_cpus.value; !cpus.empty()) {
    text += fmt::format("reservedSystemCPUs: \"{}\"\n", format_cpu_set(cpus));
  }
  if (const auto pods = breakdown.shares.find(kPods); pods != breakdown.shares.end()) {
    text += fmt::format("maxPods: {}\n", pods->second.allocatable.value.count());
  }
  if (!settings.counts_storage) text += "localStorageCapacityIsolation: false\n";
  return text;
}

}  // namespace allot::agent
