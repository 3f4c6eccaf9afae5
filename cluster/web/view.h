#pragma once

#include "api/page.pb.h"
#include "cluster/fleet/fleet.h"

namespace allot::cluster {

// A snapshot of the fleet for the web page and the metrics.
api::FleetView view_of(const Fleet& fleet, const std::vector<api::QuotaSourceStatus>& sources);

// The hub's metrics in Prometheus' text format. `view` is null on a hub that does not lead.
std::string hub_metrics(const api::FleetView* view);

}  // namespace allot::cluster
