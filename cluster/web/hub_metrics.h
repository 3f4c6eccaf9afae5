#pragma once

#include <string>

#include "api/page.pb.h"

namespace allot {

// In Prometheus' text format. A hub that does not lead has no view.
std::string hub_metrics(const v1::FleetView* view);

}  // namespace allot
