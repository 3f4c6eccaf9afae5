#pragma once

#include "agent/config/settings.h"
#include "api/agent.pb.h"
#include "api/fields.h"
#include "api/state.pb.h"

namespace allot::agent {

// Every source of settings, in rising order of precedence. To change the settings, ConfigManager
// edits a copy, checks it, and keeps it only if it passes.
struct ConfigSources {
  // One value from `allot set`. With --ttl it is a lease, which expires unless it is set again.
  struct Override {
    Assignment assignment;
    std::optional<WallTime> expires_at;
  };

  Assignments hub{};
  Assignments local{};  // files and flags
  Assignments outer{};  // the outer agent's values, read from allocatableFrom
  std::vector<Override> overrides{};
  // From `allot set --evict-after`: when workloads may be evicted to fit a lowered allocatable.
  std::optional<WallTime> evict_at{};

  // The assignments of every source but the hub, in rising order of precedence.
  Assignments without_hub() const;
  Settings build() const;

  // Adds the request's overrides. If the request is malformed, it throws and changes nothing.
  void set(const api::SetRequest& request, WallTime now);

  // Removes the leases that have expired, and returns whether there were any.
  bool drop_expired(WallTime now);
  // The next time at which a lease expires or eviction becomes due.
  std::optional<WallTime> next_deadline(WallTime now) const;

  void store(api::StoredSettings& stored) const;
  static ConfigSources from_stored(const api::StoredSettings& stored);
};

// Turns the resources that an outer agent grants into assignments of the key "allocatable".
Assignments as_allocatable(const Resources& allocatable, const std::string& source);

// Compares keys, items and values in order, and ignores which file or flag they came from.
bool have_same_values(const Assignments& left, const Assignments& right);

}  // namespace allot::agent
