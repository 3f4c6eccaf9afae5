#pragma once

#include <optional>

#include "agent/workloads/workload.h"

// Tells the values that allot has set from those that the administrator has set, for one property
// of one unit.
//
// allot sets limits as `systemctl set-property --runtime` does, so both write the same drop-in, and
// that file does not say who wrote it. allot therefore remembers what it wrote, and classifies any
// other value that it finds. For example, after allot has set MemoryMax=3G:
//
//   found                           taken for
//   2G in the runtime drop-in       the administrator's cap, which allot keeps to and restores
//   4G in the runtime drop-in       drift, which allot repairs, unless it replaces such a cap
//   2G in memory.max alone          the administrator's cap, written directly to the cgroup
//   any value in the unit's files   the administrator's cap, which allot's writes do not erase
namespace allot::agent {

// The property's present value in each place that can hold one.
struct ObservedValue {
  std::optional<Limit> configured{};  // the unit file and persistent drop-ins
  std::optional<Limit> runtime{};     // the runtime drop-in, which allot shares with systemctl
  std::optional<Limit> boot{};        // the drop-in that allot's generator makes at boot
  std::optional<Limit> kernel{};
};

// What allot remembers about the property between passes.
struct PropertyRecord {
  bool managed = false;  // allot has set it, and must restore it when it stops enforcing
  // The last value of the runtime drop-in that allot wrote or has already classified.
  std::optional<Limit> known_runtime;
  // The value that allot has asked systemd to set, until systemd confirms it.
  std::optional<Limit> pending;
  // The administrator's value, if it exists only in the runtime drop-in or in the cgroup, where
  // allot's next write erases it.
  std::optional<Limit> admin_value;
  bool admin_wrote_cgroup = false;  // that value was written directly, not through systemd
  // As last observed: the value in the unit's files, and whether the runtime drop-in exists.
  std::optional<Limit> configured;
  bool has_drop_in = false;

  bool operator==(const PropertyRecord& other) const = default;
};

// Updates `record` from an observation. Repeating the same observation changes nothing more.
void update_record(Property property, const ObservedValue& seen, PropertyRecord& record);

// Whether `limit` is the record's `known_runtime` or its `pending` value.
bool is_known_or_pending(Property property, const Limit& limit, const PropertyRecord& record);

// What the property would be had allot never touched it.
Limit prior_limit(Property property, const PropertyRecord& record);

// The value that the cgroup shows for `limit`: the same, but 100 for an unset CPUWeight.
Limit as_in_kernel(Property property, const Limit& limit);

}  // namespace allot::agent
