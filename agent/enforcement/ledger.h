#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/enforcement/record.h"
#include "cgroups/machine.h"
#include "resources/allocation.h"
#include "systemd/unit_files.h"

namespace allot {

// One unit, as last seen.
struct UnitState {
  std::map<Property, Record> records;
  std::optional<Amount> memory_line;  // where the tripwire is, or would be if it were set
  // The rest is not stored.
  bool exists = false;
  Limits kernel;
  UnitFiles files;

  bool is_held() const;
  Limit administrators(Property property) const;
};

// What allot and the administrator have each set, by the unit's cgroup. It is kept in the run
// directory, so it outlives allotd and ends with the boot, as runtime properties do.
class Ledger {
 public:
  Ledger(Machine machine, const std::string& run_dir);

  // Reads the unit's files and cgroup afresh.
  UnitState& inspect(const std::string& cgroup);
  std::map<std::string, UnitState>& units() { return units_; }

  // Adds the administrator's caps on a slice and its parents, from the slice's last inspection.
  void add_caps(const std::string& cgroup, Capacity& capacity);

  // Writes the ledger if it has changed.
  void save();

 private:
  Machine machine_;
  std::string path_;
  std::map<std::string, UnitState> units_;
  std::map<std::string, std::pair<std::map<Property, Record>, std::optional<Amount>>> saved_;
};

}  // namespace allot
