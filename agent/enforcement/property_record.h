#pragma once

#include <optional>

#include "agent/workloads/workload.h"

// Tells allot's own values from the administrator's, one property of one unit at a time.
namespace allot::agent {

// Everywhere that the property has a value right now.
struct ObservedValue {
  std::optional<Limit> configured{};  // the unit file and lasting drop-ins
  std::optional<Limit> runtime{};     // the runtime drop-in, which allot shares with systemctl
  std::optional<Limit> boot{};        // allot's own, from the generator
  std::optional<Limit> kernel{};
};

struct PropertyRecord {
  bool managed = false;  // allot has set it, and must release it
  // The runtime value that allot last wrote or took note of, and the one that it is writing.
  std::optional<Limit> accounted;
  std::optional<Limit> pending;
  // The administrator's value, if it lives only where allot's writes would erase it.
  std::optional<Limit> foreign;
  bool foreign_is_direct = false;  // written straight into the cgroup
  std::optional<Limit> configured;
  bool has_drop_in = false;

  bool operator==(const PropertyRecord& other) const = default;
};

// Seeing the same thing twice changes nothing more.
void update_record(Property property, const ObservedValue& seen, PropertyRecord& record);

// The strictest of the administrator's values.
Limit administrator_limit_in(Property property, const PropertyRecord& record);

// What the property would be had allot never touched it.
Limit prior_limit(Property property, const PropertyRecord& record);

// The kernel shows the default weight where systemd has none.
Limit as_in_kernel(Property property, const Limit& limit);

}  // namespace allot::agent
