#pragma once

#include <map>
#include <string>
#include <vector>

#include "cgroups/machine.h"
#include "cgroups/mounts.h"
#include "resources/breakdown.h"

namespace allot::cgroups {

// A cgroup and all its ancestors, whose limits cap the node's capacity, as in a container. Finding
// them means parsing mountinfo, so that is done once; their limits are read on every call.
class AncestorCgroups {
 public:
  // `within` is "self", or a cgroup's path; "/" is the visible root.
  AncestorCgroups(const Machine& machine, const std::string& within);

  // Lowers each resource's capacity to the smallest limit that any of the cgroups has.
  void cap_capacity(Capacity& capacity) const;

  // A warning if the memory cgroup is not visible, which leaves its limits unknown.
  const std::optional<std::string>& warning() const { return warning_; }

 private:
  std::string root_;
  std::map<std::string, std::vector<Cgroup>> chains_;  // by controller, innermost first
  std::optional<std::string> warning_;
};

// Reads the machine's cpu, memory, pid and hugepages, capped by `ancestors`. The capacity of
// ephemeral-storage is the size of the filesystem that holds `state_dir`.
Capacity read_capacity(const Machine& machine, const AncestorCgroups& ancestors,
                       const std::string& state_dir);

}  // namespace allot::cgroups
