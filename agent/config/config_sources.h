#pragma once

#include "agent/config/settings.h"
#include "api/agent.pb.h"
#include "api/fields.h"
#include "api/state.pb.h"

namespace allot::agent {

// Every source of settings, lowest first. A change is tried on a copy.
struct ConfigSources {
  struct Override {
    Assignment assignment;
    std::optional<WallTime> lapses_at;
  };

  Assignments hub{};
  Assignments local{};  // files and flags
  Assignments outer{};  // allocatableFrom
  std::vector<Override> overrides{};
  std::optional<WallTime> evict_at{};

  // All but the hub's.
  Assignments own() const;
  Settings build() const;

  // Refuses a malformed request, and then changes nothing.
  void set(const api::SetRequest& request, WallTime now);
  void unset();
  // Returns whether any override has lapsed.
  bool drop_lapsed(WallTime now);
  // The next time after `now` at which a lease lapses or eviction is due.
  std::optional<WallTime> next_deadline(WallTime now) const;

  void store(api::StoredSettings& stored) const;
  static ConfigSources from_stored(const api::StoredSettings& stored);
};

// An outer agent's figure as settings.
Assignments as_allocatable(const Resources& figure, const std::string& source);

// Whether they say the same, wherever they say it.
bool have_same_values(const Assignments& left, const Assignments& right);

}  // namespace allot::agent
