#pragma once

#include "agent/eviction/alarms.h"
#include "agent/workloads/workload.h"
#include "cgroups/machine.h"
#include "files/open_file.h"
#include "resources/allocation.h"

namespace allot {

// A few raw figures, cheap enough to poll, whose change says that a full reading is worth taking.
struct Glance {
  Amount charged;
  Amount available;
  Amount tasks;
  DiskSpace disk;
};

// Reads the machine and the workload slice.
class Sensors {
 public:
  Sensors(Machine machine, std::string state_dir);

  // Returns whether the slice is another cgroup than at the last call, or has come or gone.
  bool aim(const std::string& slice);
  Glance glance() const;
  // All but the disk and the stall.
  Readings read(const Capacity& capacity, const EvictionRules& rules) const;
  std::optional<double> worst_stall(const std::vector<Workload>& workloads) const;

 private:
  void read_memory(const Capacity& capacity, const EvictionRules& rules, Readings& readings) const;
  Amount protected_cache() const;
  bool is_at_own_limit(const std::string& cgroup) const;

  Machine machine_;
  std::string state_dir_;
  std::string slice_;
  std::optional<std::uint64_t> slice_id_;
  OpenFile meminfo_;
  OpenFile charged_;
  OpenFile tasks_;
};

}  // namespace allot
