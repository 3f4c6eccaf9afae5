#pragma once

#include "cluster/nodes/member.h"
#include "cluster/scheduler/status.h"

// A node's settings and replicas together, as it gets them and as the store keeps them.
namespace allot::cluster {

// Changes with anything that the node would act on, and with nothing else.
std::string bundle_hash(const Model& model, const Member& member);
api::Bundle bundle_for(const Model& model, const Member& member);
api::StoredNode stored_form(const Model& model, const Member& member);

}  // namespace allot::cluster
