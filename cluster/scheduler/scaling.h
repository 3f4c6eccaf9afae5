#pragma once

#include "cluster/scheduler/node_picker.h"
#include "cluster/scheduler/quota.h"

namespace allot::cluster {

// Chooses the nodes when a workload gains or loses replicas. The code is in scale_up.cpp,
// scale_down.cpp and pending_reason.cpp.

// Chooses a node for each of `need` more replicas, by the workload's policy, and spends `budget` on
// them. It returns fewer if room or quota runs out. A node is listed once for each replica.
std::vector<NodeId> choose_additions(const Layout& layout, Count need, Budget& budget,
                                     PreferSent prefer_sent);

// Chooses the replicas to remove so that `keep` are left, and returns the node of each. Replicas on
// nodes that the rules no longer match go first. The workload's policy orders the rest, and unready
// replicas go first among equals.
std::vector<NodeId> choose_removals(const Layout& layout, Count keep);

// The reason shown for pending replicas: why no more can be placed, and what would help.
std::string explain_pending(const Layout& layout);

}  // namespace allot::cluster
