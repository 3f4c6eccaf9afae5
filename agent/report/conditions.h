#pragma once

#include "agent/enforcement/keeper.h"
#include "api/fields.h"

namespace allot {

// All that the conditions rest on. An empty problem means that all is well.
struct Health {
  std::optional<Shortfall> not_ready{};
  std::optional<Shortfall> not_enforced{};
  std::optional<Shortfall> settings_problem{};
  std::map<std::string, std::string> pressures{};
  Resources allocatable{};
  Resources requested{};
  Resources needed{};  // what the running work uses; for memory, at its recent peak
  std::optional<Amount> memory_line{};
  // Of the outer agent and the reporters, by the type of their condition.
  std::map<std::string, std::optional<Shortfall>> links{};
};

// A condition keeps its transition time from `before` unless its status has changed.
void describe_conditions(const Health& health, const api::NodeStatus& before, WallTime now,
                         api::NodeStatus& status);

}  // namespace allot
