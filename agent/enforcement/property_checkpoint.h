#pragma once

#include "agent/enforcement/property_record.h"
#include "cgroups/machine.h"
#include "resources/breakdown.h"
#include "systemd/service_manager.h"
#include "systemd/unit_files.h"

namespace allot::agent {

// What is known of one systemd unit, as of its last inspection.
struct UnitState {
  std::map<Property, PropertyRecord> records;
  std::optional<Amount> eviction_limit;  // as last applied; the next shrink starts from it
  std::int64_t load_stamp = 0;  // units_load_stamp when the records last matched what was loaded
  // The members from here on are read from the machine, and are not stored in the checkpoint.
  bool exists = false;
  Limits kernel;
  systemd::UnitFiles files;  // its `configured` is what systemd has loaded, as far as that is known
  // What the unit's files on disk said when systemd was last asked, and what it had loaded of that.
  Limits on_disk;
  std::optional<systemd::UnitFiles> loaded;
  bool has_unconfirmed_files = false;  // systemd must be asked again
  cgroups::MemoryUse memory;           // up to date only while its limits are being lowered

  // Whether allot has set any property of the unit.
  bool is_managed() const;
  // The strictest value that the administrator has set, or the unset value if there is none.
  Limit administrator_limit(Property property) const;
};

// By the unit's cgroup.
using Units = std::map<std::string, UnitState>;

// A unit's files as systemd has loaded them, or as it will after the next daemon-reload.
enum class Files { kLoaded, kOnDisk };

// Records which unit properties allot has set and which the administrator has. It is stored as
// ledger.json in the run directory, so it survives a restart of allotd and ends at a reboot, just
// as runtime properties do.
class PropertyCheckpoint {
 public:
  PropertyCheckpoint(cgroups::Machine machine, const std::string& run_dir);

  // Reads the unit's files and cgroup again, and updates its records.
  UnitState& inspect(const std::string& cgroup, Files which = Files::kLoaded);
  Units& units() { return units_; }
  // Takes systemd's answer on which of the unit's files it has loaded. Without one, the files on
  // disk are believed.
  void confirm_files(const std::string& cgroup, const std::optional<systemd::LoadedFiles>& answer);
  // After a daemon-reload, systemd has loaded whatever was on disk.
  void note_reload();

  // Inspects a slice and its parents, and adds the administrator's limits on them to `capacity`.
  void add_caps(const std::string& cgroup, Capacity& capacity);

  // Writes the checkpoint if it has changed, or removes the file if allot manages no unit.
  void save();

 private:
  systemd::Totals totals() const;
  void read_kernel_values(const std::string& cgroup, UnitState& unit) const;

  cgroups::Machine machine_;
  std::string path_;
  Units units_;
  std::string saved_bytes_;  // the checkpoint as last written, serialized
};

}  // namespace allot::agent
