#pragma once

#include <map>
#include <string>
#include <vector>

#include "cgroups/machine.h"
#include "cgroups/mounts.h"
#include "resources/allocation.h"

namespace allot::cgroups {

// The cgroups whose limits bound capacity. Finding them means parsing mountinfo, so it is done
// once; their limits are read afresh each time.
class AncestorCgroups {
 public:
  // `within` is "self", or a cgroup's path; "/" is the visible root.
  AncestorCgroups(const Machine& machine, const std::string& within);

  // Lowers each figure to the smallest limit on the way up.
  void bound(Capacity& capacity) const;

  // Says so if the cgroup cannot be seen, which leaves its limits unknown.
  const std::optional<std::string>& warning() const { return warning_; }

 private:
  std::string root_;
  std::map<std::string, std::vector<Cgroup>> chains_;  // by controller, innermost first
  std::optional<std::string> warning_;
};

// cpu, memory, pid and hugepages within the enclosure, and the filesystem of `state_dir`.
Capacity read_capacity(const Machine& machine, const AncestorCgroups& ancestors,
                       const std::string& state_dir);

}  // namespace allot::cgroups
