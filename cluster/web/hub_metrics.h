#pragma once

#include <string>

#include "api/fields.h"
#include "api/page.pb.h"

namespace allot::cluster {

// In Prometheus' text format. A hub that does not lead has no view.
std::string hub_metrics(const api::FleetView* view);

}  // namespace allot::cluster
