#pragma once

#include "cluster/scheduler/layout.h"

namespace allot::cluster {

// The node of each replica that must go for `keep` to be left: first those that the rules no longer
// place where they are, then by the workload's policy, the unready first among equals.
std::vector<NodeId> choose_removals(const Layout& layout, Count keep);

}  // namespace allot::cluster
