#pragma once

#include "agent/enforcement/prerequisites.h"
#include "agent/enforcement/property_checkpoint.h"
#include "cgroups/capacity.h"

namespace allot::agent {

// Finds out what the machine offers to workloads.
class CapacityProvider {
 public:
  CapacityProvider(const Host& host, const api::AgentPaths& paths, PropertyCheckpoint& checkpoint);

  // Reads the capacity. As root under systemd with cgroup v2, it also inspects the workload slice
  // and its parents, and includes the administrator's limits on them.
  Capacity read(const Settings& settings, Instant now);
  // Whether the machine's resources differ from `known`. It reads no unit files, so it is cheap.
  bool has_changed(const Capacity& known, const Settings& settings) const;
  // A warning if the cgroup that bounds the capacity is not visible, so its limits are unknown.
  const std::optional<std::string>& warning() const { return ancestors_.warning(); }

 private:
  Amount smooth_kernel_memory(Amount sample, Amount capacity, Instant now);

  const Host& host_;
  std::string state_dir_;
  PropertyCheckpoint& checkpoint_;
  cgroups::AncestorCgroups ancestors_;
  std::optional<Instant> smoothed_at_;
  double kernel_average_ = 0;
  Amount kernel_reported_;
};

}  // namespace allot::agent
