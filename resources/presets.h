#pragma once

#include <string>
#include <string_view>

#include "resources/resource.h"

namespace allot::inline resources {

inline constexpr Amount kDefaultMaxPods{110};

// The default reservations and memory threshold that a preset gives one machine. A reservation
// never falls as the machine grows.
struct PresetDefaults {
  Resources system_reserved{};
  Resources reserved{};
  std::string memory_threshold = "100Mi";
};

// What a preset sizes its reservations by.
struct PresetInputs {
  Resources capacity{};
  Amount max_pods = kDefaultMaxPods;
  Amount kernel_reserve{};  // see Capacity
};

struct Preset {
  std::string_view name;
  PresetDefaults (*defaults_for)(const PresetInputs& node);
};

// Refuses an unknown name, with the nearest match.
const Preset& find_preset(std::string_view name);

}  // namespace allot::inline resources
