#pragma once

#include "agent/enforcement/property_record.h"
#include "cgroups/machine.h"
#include "resources/allocation.h"
#include "systemd/unit_files.h"

namespace allot::agent {

// One unit, as last seen.
struct UnitState {
  std::map<Property, PropertyRecord> records;
  std::optional<Amount> eviction_limit;  // where the tripwire is, or would be if it were set
  // The rest is not stored.
  bool exists = false;
  Limits kernel;
  systemd::UnitFiles files;
  cgroups::MemoryUse memory;  // up to date only while its limits are being lowered

  bool is_managed() const;
  Limit administrator_limit(Property property) const;
};

// By the unit's cgroup.
using Units = std::map<std::string, UnitState>;

// What allot and the administrator have each set, by the unit's cgroup. It is kept in the run
// directory, so it outlives allotd and ends with the boot, as runtime properties do.
class PropertyCheckpoint {
 public:
  PropertyCheckpoint(cgroups::Machine machine, const std::string& run_dir);

  // Reads the unit's files and cgroup afresh.
  UnitState& inspect(const std::string& cgroup);
  Units& units() { return units_; }

  // Inspects a slice and its parents, and adds the administrator's limits on them to `capacity`.
  void add_caps(const std::string& cgroup, Capacity& capacity);

  // Writes the ledger if it has changed.
  void save();

 private:
  cgroups::Machine machine_;
  std::string path_;
  Units units_;
  std::map<std::string, std::pair<std::map<Property, PropertyRecord>, std::optional<Amount>>>
      saved_;
};

}  // namespace allot::agent
