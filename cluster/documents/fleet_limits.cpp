#include "cluster/documents/fleet_limits.h"

#include "errors/error.h"

namespace allot {
namespace {

constexpr std::size_t kMostWorkloads = 20'000;
constexpr Count kMostReplicasInFleet = 5'000'000;
constexpr std::size_t kMostRequestedResources = 100;

}  // namespace

void check_fleet_limits(const Model& model, const std::vector<api::WorkloadSpec>& edited) {
  if (edited.empty()) return;
  std::size_t workloads = model.workloads.size();
  Count replicas = 0;
  for (const auto& [name, placement] : model.workloads) replicas += replicas_of(placement.spec);
  std::set<std::string> resources{model.resources().begin(), model.resources().end()};
  for (const api::WorkloadSpec& spec : edited) {
    const auto old = model.workloads.find(spec.name());
    workloads += old == model.workloads.end() ? 1 : 0;
    replicas +=
        replicas_of(spec) - (old == model.workloads.end() ? 0 : replicas_of(old->second.spec));
    for (const auto& [resource, text] : spec.requests()) resources.insert(resource);
    for (const auto& [group, changes] : spec.overrides()) {
      for (const auto& [resource, text] : changes.requests()) resources.insert(resource);
    }
  }
  if (workloads > kMostWorkloads || replicas > kMostReplicasInFleet) {
    throw bad_input("the limit of a fleet is {} workloads and {} replicas", kMostWorkloads,
                    kMostReplicasInFleet);
  }
  if (resources.size() > kMostRequestedResources) {
    throw bad_input("workloads may request {} different resources in all", kMostRequestedResources);
  }
}

}  // namespace allot
