#pragma once

#include "cluster/plan/node_picker.h"
#include "cluster/plan/quota.h"

namespace allot {

// A node for each of `need` more replicas, or for as many as fit, by the workload's policy.
std::vector<NodeId> choose_additions(const Layout& layout, Count need, Budget& budget,
                                     Return going_back);

}  // namespace allot
