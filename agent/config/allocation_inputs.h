#pragma once

#include "agent/config/settings.h"
#include "api/bundle.pb.h"
#include "api/fields.h"
#include "resources/allocation.h"

// What a node tells the hub, so that a dry run can work out its allocatable under other settings.
namespace allot::agent {

// `own` is every setting of the node's, of which only those that bear on allocatable are kept.
api::Basis allocation_inputs(const Capacity& capacity, const Assignments& own);
// What that node would come to with these settings from the hub.
Allocation preview_allocation(const api::Basis& basis, Assignments from_hub);

}  // namespace allot::agent
