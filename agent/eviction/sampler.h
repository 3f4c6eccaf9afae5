#pragma once

#include "agent/eviction/thresholds.h"
#include "agent/workloads/workload.h"
#include "cgroups/machine.h"
#include "lib/files/open_file.h"
#include "resources/allocation.h"

namespace allot::agent {

// A few raw figures, cheap enough to poll, whose change says that a full reading is worth taking.
struct Counters {
  Amount charged;
  Amount available;
  Amount tasks;
  cgroups::DiskSpace disk;
};

// Reads the machine and the workload slice.
class Sampler {
 public:
  Sampler(cgroups::Machine machine, std::string state_dir);

  // Returns whether the slice is another cgroup than at the last call, or has come or gone.
  bool open_slice(const std::string& slice);
  Counters read_counters() const;
  // All but the disk and the stall.
  Sample read(const Capacity& capacity, const EvictionRules& rules) const;
  std::optional<double> worst_stall(const std::vector<Workload>& workloads) const;

 private:
  void read_memory(const Capacity& capacity, const EvictionRules& rules, Sample& sample) const;
  Amount protected_cache() const;
  bool is_at_own_limit(const std::string& cgroup) const;

  cgroups::Machine machine_;
  std::string state_dir_;
  std::string slice_;
  std::optional<std::uint64_t> slice_id_;
  OpenFile meminfo_;
  OpenFile charged_;
  OpenFile tasks_;
};

}  // namespace allot::agent
