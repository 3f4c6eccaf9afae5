#include "agent/report/conditions.h"

namespace allot {
namespace {

std::optional<Shortfall> overcommitment(const Health& health) {
  for (const auto& [amounts, reason, verb] :
       {std::tuple{&health.requested, "RequestsExceedAllocatable", "request"},
        std::tuple{&health.needed, "UsageExceedsAllocatable", "use up to"}}) {
    for (const auto& [name, amount] : *amounts) {
      // A booking of something that is no longer offered does not fit.
      const Amount allocatable =
          amount_of(health.allocatable, name, is_extended(name) ? Amount{} : Amount::unlimited());
      if (amount <= allocatable) continue;
      return Shortfall{reason, fmt::format("workloads {} {} of {}, and {} is allocatable", verb,
                                           format_rounded(name, amount), name,
                                           format_rounded(name, allocatable))};
    }
  }
  return std::nullopt;
}

// The line rests a tenth above the peak, so for work that fits it may stay that far above.
std::optional<Shortfall> shrinking(const Health& health) {
  const Amount allocatable = std::max(amount_of(health.allocatable, kMemory), kLeastMemory);
  if (!health.memory_line || (*health.memory_line <= allocatable.percent(110) + 1_MiB &&
                              amount_of(health.needed, kMemory) <= allocatable &&
                              amount_of(health.requested, kMemory) <= allocatable)) {
    return std::nullopt;
  }
  return Shortfall{kShrinking,
                   fmt::format("the memory line is at {}, and falls to {} as the work lets it",
                               format_rounded(kMemory, *health.memory_line),
                               format_rounded(kMemory, amount_of(health.allocatable, kMemory)))};
}

}  // namespace

void describe_conditions(const Health& health, const api::NodeStatus& before, WallTime now,
                         api::NodeStatus& status) {
  const auto add = [&](const std::string& type, bool when_well,
                       const std::optional<Shortfall>& problem) {
    api::Condition& condition = *status.add_conditions();
    condition.set_type(type);
    condition.set_status(when_well != problem.has_value() ? "True" : "False");
    if (problem) {
      condition.set_reason(problem->reason);
      condition.set_message(problem->message);
    }
    const api::Condition* old = find_condition(before, type);
    condition.set_last_transition_time(old != nullptr && old->status() == condition.status()
                                           ? old->last_transition_time()
                                           : format_time(now));
  };
  add("Ready", true, health.not_ready);
  add("Enforced", true, health.not_enforced ? health.not_enforced : shrinking(health));
  add("Overcommitted", false, overcommitment(health));
  for (const char* type : {"MemoryPressure", "DiskPressure", "PIDPressure"}) {
    const auto pressure = health.pressures.find(type);
    add(type, false,
        pressure == health.pressures.end()
            ? std::nullopt
            : std::optional{Shortfall{"ThresholdMet", pressure->second}});
  }
  add("SettingsValid", true, health.settings_problem);
  for (const auto& [type, problem] : health.links) add(type, true, problem);
}

}  // namespace allot
