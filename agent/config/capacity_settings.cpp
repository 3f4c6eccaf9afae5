#include "agent/config/capacity_settings.h"

namespace allot::agent {

Capacity adjust_capacity(Capacity capacity, const Settings& settings) {
  const Policy& policy = settings.policy;
  if (!settings.counts_storage) capacity.resources.erase(kStorage);
  if (policy.max_pods) capacity.resources[kPods] = *policy.max_pods;
  if (const auto cpu = capacity.resources.find(kCpu);
      cpu != capacity.resources.end() && !policy.pods_per_core.is_zero()) {
    const Amount by_cores =
        policy.pods_per_core.scaled(cpu->second.value.rounded_up_to(1_cpus).count(), 1000);
    if (!policy.max_pods || by_cores < policy.max_pods->value) {
      capacity.resources[kPods] = {by_cores, "podsPerCore"};
    }
  }
  return capacity;
}

}  // namespace allot::agent
