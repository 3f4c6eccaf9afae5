#include "settings/hub_settings.h"

#include <array>

#include "errors/error.h"
#include "settings/counted.h"

namespace allot {
namespace {

bool hub_may_set(std::string_view key) {
  static constexpr auto kFigures = std::to_array<std::string_view>(
      {"systemReserved", "reserved", "kubeReserved", "allocatable", "preset", "maxPods",
       "podsPerCore", "reservedSystemCPUs", "subtractKernelUsage"});
  return key.starts_with("eviction") || std::ranges::count(kFigures, key) > 0;
}

}  // namespace

SettingTexts to_texts(const Assignments& assignments) {
  SettingTexts texts;
  for (const auto& [key, item, text, source] : assignments) {
    v1::SettingText& out = *texts.Add();
    out.set_key(key);
    out.set_item(item);
    if (text) out.set_text(*text);
    out.set_source(source);
  }
  return texts;
}

Assignments from_texts(const SettingTexts& texts) {
  Assignments assignments;
  for (const v1::SettingText& one : texts) {
    assignments.push_back({one.key(), one.item(),
                           one.has_text() ? std::optional{one.text()} : std::nullopt,
                           one.source()});
  }
  return assignments;
}

void check_hub_may_set(const Assignments& assignments) {
  for (const Assignment& assignment : assignments) {
    if (hub_may_set(assignment.key)) continue;
    throw bad_input(
        "{}: {} can be set only on the node; a NodeConfig carries reservations, allocatable, "
        "presets and eviction settings",
        assignment.source, quote(assignment.key));
  }
}

v1::Basis basis_of(const Capacity& capacity, const Assignments& own) {
  v1::Basis basis;
  for (const auto& [name, amount] : capacity.resources) {
    if (name != kPods) (*basis.mutable_capacity())[name] = amount.value.count();
  }
  for (const auto& [name, cap] : capacity.caps) (*basis.mutable_caps())[name] = cap.value.count();
  basis.set_cpus(format_cpu_set(capacity.cpus));
  if (const auto& high = capacity.memory_throttle) basis.set_memory_throttle(high->value.count());
  if (const auto& rest = capacity.memory_outside_pools)
    basis.set_memory_outside_pools(rest->count());
  basis.set_kernel_memory(capacity.kernel_memory.count());
  basis.set_sandboxed(capacity.sandboxed);
  Assignments bearing = own;
  std::erase_if(bearing, [](const Assignment& one) {
    return !hub_may_set(one.key) && one.key != kKubeletRead && one.key != kKubeletThresholds;
  });
  *basis.mutable_settings() = to_texts(bearing);
  return basis;
}

Allocation allocate_by(const v1::Basis& basis, Assignments from_hub) {
  std::ranges::move(from_texts(basis.settings()), std::back_inserter(from_hub));
  const Settings settings = build_settings(from_hub);
  Capacity capacity{.cpus = parse_cpu_set(basis.cpus()),
                    .kernel_memory = Amount{basis.kernel_memory()},
                    .sandboxed = basis.sandboxed()};
  for (const auto& [name, count] : basis.capacity()) {
    capacity.resources[parse_resource_name(name)] = {Amount{count}};
  }
  for (const auto& [name, count] : basis.caps()) capacity.caps[name] = {Amount{count}, "its own"};
  if (basis.has_memory_throttle()) {
    capacity.memory_throttle = {Amount{basis.memory_throttle()}, "its own"};
  }
  if (basis.has_memory_outside_pools()) {
    capacity.memory_outside_pools = Amount{basis.memory_outside_pools()};
  }
  return allocate(settings.policy, as_counted(std::move(capacity), settings));
}

}  // namespace allot
