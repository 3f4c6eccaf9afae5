#include "agent/config/breakdown_inputs.h"

#include "agent/config/hub_settings.h"

namespace allot::agent {

api::Basis breakdown_inputs(const Capacity& capacity, const Assignments& own) {
  api::Basis basis;
  for (const auto& [name, amount] : capacity.resources) {
    if (name != kPods) (*basis.mutable_capacity())[name] = amount.value.count();
  }
  for (const auto& [name, cap] : capacity.caps) (*basis.mutable_caps())[name] = cap.value.count();
  basis.set_cpus(format_cpu_set(capacity.cpus));
  if (const auto& high = capacity.memory_throttle) basis.set_memory_throttle(high->value.count());
  if (const auto& rest = capacity.memory_outside_pools)
    basis.set_memory_outside_pools(rest->count());
  basis.set_kernel_memory(capacity.kernel_memory.count());
  basis.set_kernel_reserve(capacity.kernel_reserve.count());
  basis.set_sandboxed(capacity.sandboxed);
  Assignments relevant = own;
  std::erase_if(relevant, [](const Assignment& one) {
    return !hub_may_set(one.key) && one.key != kKubeletRead && one.key != kKubeletThresholds;
  });
  *basis.mutable_settings() = to_texts(relevant);
  return basis;
}

Breakdown preview_breakdown(const api::Basis& basis, Assignments from_hub) {
  std::ranges::move(from_texts(basis.settings()), std::back_inserter(from_hub));
  const Settings settings = build_settings(from_hub);
  Capacity capacity{.cpus = parse_cpu_set(basis.cpus()),
                    .kernel_memory = Amount{basis.kernel_memory()},
                    .kernel_reserve = Amount{basis.kernel_reserve()},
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
  return divide_capacity(settings.policy, adjust_capacity(std::move(capacity), settings));
}

}  // namespace allot::agent
