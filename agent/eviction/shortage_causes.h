#pragma once

#include "cgroups/machine.h"

// Finds out what uses a resource, when it is not the workloads. These walk trees, so they are not
// for the event loop.
namespace allot::agent {

// One clause, such as "the largest consumer outside the slice is a.service, with 1Gi"; or "".
std::string name_consumer(const cgroups::Machine& machine, const std::string& slice,
                          const std::string& state_dir, const std::string& resource);
// The same for memory that is charged to the slice and belongs to no running workload.
std::string name_leftovers(const cgroups::Machine& machine, Amount unowned);

}  // namespace allot::agent
