#pragma once

#include "api/bundle.pb.h"
#include "resources/allocation.h"
#include "settings/settings.h"

// What a node tells the hub, so that a dry run can work out its allocatable under other settings.
namespace allot {

// `own` is every setting of the node's, of which only those that bear on allocatable are kept.
v1::Basis basis_of(const Capacity& capacity, const Assignments& own);
// What that node would come to with these settings from the hub.
Allocation allocate_by(const v1::Basis& basis, Assignments from_hub);

}  // namespace allot
