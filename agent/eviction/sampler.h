#pragma once

#include "agent/eviction/thresholds.h"
#include "agent/workloads/workload.h"
#include "cgroups/machine.h"
#include "lib/files/open_file.h"
#include "resources/breakdown.h"

namespace allot::agent {

// A few raw readings that are cheap enough to poll. A change in them calls for a full Sample.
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

  // Opens the slice's files if need be. Returns whether it did, which is when the slice's cgroup
  // has been created, removed or replaced since the last call, or has just got its memory files.
  bool open_slice(const std::string& slice);
  Counters read_counters();
  // Reads memory and tasks. StatsProvider adds the disk and the stall.
  Sample read(const Capacity& capacity, const EvictionRules& rules, Instant now);
  std::optional<cgroups::MemoryUse> read_slice_memory() const;
  // The workload that is most often fully stalled on memory. One that is near a memory limit of its
  // own is left out, since the node is not the cause of its stall.
  std::optional<Stall> worst_stall(const std::vector<Workload>& workloads) const;

 private:
  void read_memory(const Capacity& capacity, const EvictionRules& rules, Sample& sample);

  bool is_at_own_limit(const std::string& cgroup) const;

  cgroups::Machine machine_;
  std::string state_dir_;
  std::string slice_;
  std::optional<std::uint64_t> slice_id_;
  OpenFile meminfo_;
  OpenFile charged_;
  OpenFile tasks_;
  // system.slice's memory and its memory.min, which change too slowly to be read for every sample.
  cgroups::MemoryUse system_use_;
  Amount system_min_;
  std::optional<Instant> system_read_at_;
  bool has_zfs_ = false;  // as of the last sample
};

}  // namespace allot::agent
