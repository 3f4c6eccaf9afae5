#include "resources/presets.h"

#include <array>
#include <initializer_list>
#include <vector>

#include "lib/errors/error.h"
#include "lib/text/lookup.h"
#include "resources/threshold.h"

namespace allot::inline resources {
namespace {

struct Tier {
  Amount up_to;
  int basis_points;
};

// Takes a different fraction of each tier of `total`, as tax brackets do. With the tiers 25% up to
// 4Gi and 20% up to 8Gi, a total of 6Gi gives 25% of 4Gi plus 20% of 2Gi.
Amount tiered(Amount total, std::initializer_list<Tier> tiers) {
  Amount sum;
  Amount below;
  for (const auto& [up_to, basis_points] : tiers) {
    sum += (std::min(total, up_to) - below).scaled(basis_points, 10'000);
    below = up_to;
  }
  return sum;
}

Amount tiered_cpu(const Resources& capacity) {
  return tiered(amount_of(capacity, kCpu),
                {{1_cpus, 600}, {2_cpus, 100}, {4_cpus, 50}, {Amount::unlimited(), 25}});
}

Amount tiered_memory(const Resources& capacity) {
  return tiered(
      amount_of(capacity, kMemory),
      {{4_GiB, 2500}, {8_GiB, 2000}, {16_GiB, 1000}, {128_GiB, 600}, {Amount::unlimited(), 200}});
}

PresetDefaults none(const PresetInputs& /*node*/) { return {}; }

PresetDefaults general(const PresetInputs& node) {
  const Amount cpu = amount_of(node.capacity, kCpu);
  const Amount memory = amount_of(node.capacity, kMemory);
  const Amount pids = amount_of(node.capacity, kPid);
  const bool large = Threshold::parse(kMemoryAvailable, "2%").of(memory) > 100_MiB;
  // The caps at 25% and 50% matter only in a tiny container, where the fixed amounts would leave
  // nothing allocatable.
  const Amount usual = std::min(256_MiB + memory.percent(3), memory.percent(25));
  // Half of that is always left for the system's programs, however much the kernel holds back.
  const Amount extra = (node.kernel_reserve - usual.percent(50)).rounded_up_to(1_MiB);
  return {.system_reserved = {{kCpu, std::min(100_mcpu + cpu.percent(1), cpu.percent(50))},
                              {kMemory, usual + extra},
                              {kPid, std::min(Amount{1000}, pids.percent(50))}},
          .memory_threshold = large ? "2%" : "100Mi"};
}

PresetDefaults gke(const PresetInputs& node) {
  const Amount disk = amount_of(node.capacity, kStorage);
  const bool tiny = amount_of(node.capacity, kMemory) < 1_GiB;
  return {
      .reserved = {{kCpu, tiered_cpu(node.capacity)},
                   {kMemory, tiny ? 255_MiB : tiered_memory(node.capacity)},
                   {kStorage, std::min({disk.percent(50), disk.percent(35) + 6_GiB, 100_GiB})}}};
}

PresetDefaults eks(const PresetInputs& node) {
  return {.reserved = {{kCpu, tiered_cpu(node.capacity)},
                       {kMemory, 255_MiB + (11_MiB).scaled(node.max_pods.count(), 1)},
                       {kStorage, 1_GiB}}};
}

PresetDefaults aks(const PresetInputs& node) {
  const Amount cpu =
      tiered(amount_of(node.capacity, kCpu),
             {{1_cpus, 600}, {2_cpus, 400}, {4_cpus, 200}, {Amount::unlimited(), 100}});
  const Amount memory = std::min(50_MiB + (20_MiB).scaled(node.max_pods.count(), 1),
                                 amount_of(node.capacity, kMemory).percent(25));
  return {.reserved = {{kCpu, cpu}, {kMemory, memory}}};
}

PresetDefaults openshift(const PresetInputs& node) {
  const Amount cpu =
      tiered(amount_of(node.capacity, kCpu), {{1_cpus, 600}, {Amount::unlimited(), 120}});
  return {.system_reserved = {{kCpu, std::max(cpu, 500_mcpu)},
                              {kMemory, tiered_memory(node.capacity)},
                              {kStorage, 1_GiB}}};
}

constexpr std::array<Preset, 6> kPresets{{
    {"general", general},
    {"none", none},
    {"gke", gke},
    {"eks", eks},
    {"aks", aks},
    {"openshift", openshift},
}};

}  // namespace

const Preset& find_preset(std::string_view name) { return find_by_name(kPresets, "preset", name); }

}  // namespace allot::inline resources
