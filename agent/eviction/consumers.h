#pragma once

#include "cgroups/machine.h"

// Finds what holds a resource when no workload does. Each function returns a clause for a message,
// or "". They may walk directory trees, so they must not run on the event loop.
namespace allot::agent {

// Such as "the largest consumer outside allot.slice is a.service, with 1Gi".
std::string describe_consumer(const cgroups::Machine& machine, const std::string& slice,
                              const std::string& state_dir, const std::string& resource);

// Names the tmpfs file and the SysV segment that could hold much of `amount` of memory. The kernel
// does not say which cgroup either is charged to.
std::string describe_shared_memory(const cgroups::Machine& machine, Amount amount);

}  // namespace allot::agent
