#pragma once

#include "cluster/scheduler/node_picker.h"
#include "cluster/scheduler/quota.h"

namespace allot::cluster {

// A node for each of `need` more replicas, or for as many as fit, by the workload's policy.
std::vector<NodeId> choose_additions(const Layout& layout, Count need, Budget& budget,
                                     Return going_back);

}  // namespace allot::cluster
