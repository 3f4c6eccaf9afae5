#pragma once

#include "api/manifest_files.h"

// The parts of the hub's code that `allot` runs locally, without a hub. This is the only header
// under cluster/ that cli/ may include.
namespace allot::cluster {

// The kind, such as "Workload", and the name of each document in the files.
std::vector<std::pair<std::string, std::string>> list_documents(
    const std::vector<api::ManifestFile>& files);

struct OfflinePlan {
  api::WorkloadStatusList workloads;
  bool places_all = true;
  bool ignores_configs = false;  // the files hold NodeConfigs, which a plan does not apply
};

// Schedules the files' Workloads on the files' Nodes.
OfflinePlan plan_offline(const std::vector<api::ManifestFile>& files);

}  // namespace allot::cluster
