#include "agent/config/hub_settings.h"

#include <array>

#include "lib/errors/error.h"

namespace allot::agent {

bool hub_may_set(std::string_view key) {
  static constexpr auto kAllowedKeys = std::to_array<std::string_view>(
      {"systemReserved", "reserved", "kubeReserved", "allocatable", "preset", "maxPods",
       "podsPerCore", "reservedSystemCPUs", "subtractKernelUsage"});
  return key.starts_with("eviction") || std::ranges::count(kAllowedKeys, key) > 0;
}

SettingTexts to_texts(const Assignments& assignments) {
  SettingTexts texts;
  for (const Assignment& assignment : assignments) to_message(assignment, *texts.Add());
  return texts;
}

Assignments from_texts(const SettingTexts& texts) {
  Assignments assignments;
  for (const api::SettingText& text : texts) assignments.push_back(from_message(text));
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

}  // namespace allot::agent
