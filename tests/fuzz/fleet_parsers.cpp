#include "cluster/documents/offline.h"
#include "cluster/documents/quota_reply.h"
#include "cluster/plan/status.h"
#include "tests/fuzz/parsers.h"

namespace allot::fuzz {

void fleet_documents(const std::string& text) {
  // More would only be slow under the sanitizers.
  constexpr Count kMostPlanned = 2000;
  Planner planner;
  load_documents(read_fleet_documents(std::array{SourceFile{"file", text}}, kLargestApply),
                 planner);
  const auto& workloads = planner.model().workloads;
  for (const auto& [name, placement] : workloads) {
    if (placement.spec.replicas() > kMostPlanned) return;
  }
  planner.plan(from_seconds(1'800'000'000));
  for (const auto& [name, placement] : workloads) {
    const api::WorkloadStatus status = decisions_of(planner.model(), placement);
    if (status.pending() > status.replicas() || (status.pending() > 0 && status.reason().empty())) {
      throw std::logic_error(name + " has a wrong count, or waits without a reason");
    }
  }
}

void quota_reply(const std::string& text) {
  parse_quota_reply(text, text.size() % 2 == 0 ? "Mi" : "");
}

}  // namespace allot::fuzz
