#pragma once

#include "cluster/fleet/fleet.h"
#include "cluster/manifests/manifests.h"

// The changes that administrators and tenants make to the fleet. apply, erase, scale and edit_nodes
// check the whole request first, and change nothing if they refuse it.
namespace allot::cluster {

// Who makes a request: an administrator or, if `tenant` is set, someone who may touch only that
// tenant's workloads.
struct Caller {
  std::optional<std::string> tenant{};

  bool sees(const std::string& owner) const { return !tenant || *tenant == owner; }
  void require_administrator() const;
};

struct ApplyOptions {
  bool dry_run = false;
  bool resume = false;
};

api::Changes apply(Fleet& fleet, const Caller& caller, std::vector<Document> documents,
                   ApplyOptions options);
api::Changes erase(Fleet& fleet, const Caller& caller, const api::Names& names, WallTime now);
api::Changes scale(Fleet& fleet, const Caller& caller, const api::ScaleRequest& request);
api::Changes edit_nodes(Fleet& fleet, const api::NodeEdit& edit);

// Throws the same error for another tenant's workload as for one that does not exist.
const Placement& workload_named(const Fleet& fleet, const Caller& caller, const std::string& name);

void add_change(api::Changes& changes, std::string_view kind, const std::string& name,
                std::string_view result);

}  // namespace allot::cluster
