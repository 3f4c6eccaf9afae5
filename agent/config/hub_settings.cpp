#include "agent/config/hub_settings.h"

#include <array>

#include "lib/errors/error.h"

namespace allot::agent {

bool hub_may_set(std::string_view key) {
  static constexpr auto kFigures = std::to_array<std::string_view>(
      {"systemReserved", "reserved", "kubeReserved", "allocatable", "preset", "maxPods",
       "podsPerCore", "reservedSystemCPUs", "subtractKernelUsage"});
  return key.starts_with("eviction") || std::ranges::count(kFigures, key) > 0;
}

SettingTexts to_texts(const Assignments& assignments) {
  SettingTexts texts;
  for (const auto& [key, item, text, source, kind] : assignments) {
    api::SettingText& out = *texts.Add();
    out.set_key(key);
    out.set_item(item);
    if (text) out.set_text(*text);
    out.set_source(source);
  }
  return texts;
}

Assignments from_texts(const SettingTexts& texts) {
  Assignments assignments;
  for (const api::SettingText& one : texts) {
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

}  // namespace allot::agent
