#pragma once

#include <optional>
#include <vector>

#include "agent/workloads/workload.h"

namespace allot::agent {

// A workload's standing in one resource.
struct Candidate {
  const Workload* workload = nullptr;
  Amount usage{};
  Amount request{};
  Amount growth{};

  bool is_over_request() const { return usage > request; }
};

// kubelet's order: above its request first, then lower priority, then larger excess. Among those of
// one priority that request nothing, the growing go before the merely large.
void rank(std::vector<Candidate>& candidates);

// The first of the ranking whose death would help to free `wanted`. Nobody, if all of them together
// would not free `needed`.
std::optional<Candidate> choose_victim(const std::vector<Candidate>& ranking, Amount needed,
                                       Amount wanted);

}  // namespace allot::agent
