#pragma once

#include "cluster/scheduler/layout.h"

namespace allot::cluster {

// Why no more replicas can be placed, and what would help.
std::string explain_shortage(const Layout& layout);

}  // namespace allot::cluster
