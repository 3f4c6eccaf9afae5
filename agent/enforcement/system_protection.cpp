#include "agent/enforcement/system_protection.h"

namespace allot::agent {

void fit_system_protection(const SystemMemory& memory, Amount threshold, const Limits& in_force,
                           Limits& limits) {
  if (!limits.contains(Property::kMemoryLow)) return;
  const Amount reserved = limits.at(Property::kMemoryLow).amount;
  const auto set = [&](Property property, Amount wanted, Amount tolerance) {
    const Amount goal = std::clamp(wanted.rounded_down_to(1_MiB), kAgentMemoryMin, reserved);
    const Amount present = value_or_unset(in_force, property).amount;
    const bool is_near =
        present >= kAgentMemoryMin && present <= reserved && distance(present, goal) < tolerance;
    limits[property] = {is_near ? present : goal};
  };
  const Amount others = memory.outside - memory.system_slice;
  set(Property::kMemoryMin, memory.system_slice + threshold.percent(25), threshold.percent(25));
  set(Property::kMemoryLow, std::max(reserved - others, memory.system_slice),
      std::max(16_MiB, reserved.percent(5)));
}

}  // namespace allot::agent
