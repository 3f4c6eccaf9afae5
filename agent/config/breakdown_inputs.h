#pragma once

#include "agent/config/settings.h"
#include "api/bundle.pb.h"
#include "api/fields.h"

// A node sends the hub the inputs of its allocatable calculation, as an api::Basis. The hub can
// then show in a dry run what allocatable would be under other settings.
namespace allot::agent {

// `own` is every setting that does not come from the hub. Only those that can affect allocatable or
// eviction are included, so no path or credential leaves the node.
api::Basis breakdown_inputs(const Capacity& capacity, const Assignments& own);
// The breakdown that the node described by `basis` would have with these settings from the hub.
Breakdown preview_breakdown(const api::Basis& basis, Assignments from_hub);

}  // namespace allot::agent
