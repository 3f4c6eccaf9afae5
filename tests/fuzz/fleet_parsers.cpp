#include "cluster/manifests/load.h"
#include "cluster/quota/quota_reply.h"
#include "cluster/scheduler/status.h"
#include "tests/fuzz/parsers.h"

namespace allot::fuzz {

void fleet_documents(const std::string& text) {
  // More would only be slow under the sanitizers.
  constexpr cluster::Count kMostPlanned = 2000;
  cluster::Planner planner;
  cluster::load_documents(cluster::read_fleet_documents(std::array{api::ManifestFile{"file", text}},
                                                        api::kLargestApply),
                          planner);
  const auto& workloads = planner.model().workloads;
  for (const auto& [name, placement] : workloads) {
    if (placement.spec.replicas() > kMostPlanned) return;
  }
  planner.plan(from_seconds(1'800'000'000));
  for (const auto& [name, placement] : workloads) {
    const api::WorkloadStatus status = cluster::decisions_of(planner.model(), placement);
    if (status.pending() > status.replicas() || (status.pending() > 0 && status.reason().empty())) {
      throw std::logic_error(name + " has a wrong count, or waits without a reason");
    }
  }
}

void quota_reply(const std::string& text) {
  cluster::parse_quota_reply(text, text.size() % 2 == 0 ? "Mi" : "");
}

}  // namespace allot::fuzz
