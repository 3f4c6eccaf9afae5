#pragma once

#include "cluster/plan/layout.h"

namespace allot {

// Why no more replicas can be placed, and what would help.
std::string explain_shortage(const Layout& layout);

}  // namespace allot
