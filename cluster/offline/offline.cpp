#include "cluster/offline/offline.h"

#include "cluster/manifests/load.h"
#include "cluster/scheduler/status.h"

namespace allot::cluster {

std::vector<std::pair<std::string, std::string>> list_documents(
    const std::vector<api::ManifestFile>& files) {
  std::vector<std::pair<std::string, std::string>> names;
  for (const Document& document : read_fleet_documents(files, api::kLargestApply)) {
    names.emplace_back(document.kind, document.name);
  }
  return names;
}

OfflinePlan plan_offline(const std::vector<api::ManifestFile>& files) {
  const auto documents = read_fleet_documents(files, api::kLargestPlan);
  Planner planner;
  load_documents(documents, planner);
  planner.plan(wall_now());
  OfflinePlan plan;
  plan.ignores_configs = std::ranges::count(documents, "NodeConfig", &Document::kind) > 0;
  for (const auto& [name, placement] : planner.model().workloads) {
    *plan.workloads.add_items() = decisions_of(planner.model(), placement);
    plan.places_all &= placement.placed == placement.asked;
  }
  return plan;
}

}  // namespace allot::cluster
