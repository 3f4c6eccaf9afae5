#pragma once

#include "api/page.pb.h"
#include "cluster/fleet/fleet.h"

namespace allot::cluster {

api::FleetView view_of(const Fleet& fleet, const std::vector<api::QuotaSourceStatus>& sources);

}  // namespace allot::cluster
