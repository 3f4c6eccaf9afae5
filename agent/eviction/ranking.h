#pragma once

#include <optional>
#include <vector>

#include "agent/workloads/workload.h"

namespace allot::agent {

// A workload that might be evicted, with its usage, request and growth score for one resource.
struct Candidate {
  const Workload* workload = nullptr;
  Amount usage{};
  Amount request{};
  Amount growth{};

  bool is_over_request() const { return usage > request; }
};

// Sorts into kubelet's order of eviction: workloads above their request first, then lower priority,
// then the larger excess over the request. Unlike in kubelet, among workloads of one priority that
// have no request, a growing one goes before one that is only large.
void rank(std::vector<Candidate>& candidates);

// Returns the first candidate whose eviction helps to free `wanted`, the amount to aim for.
// `needed` is the least that would get back to the threshold; if all candidates together use less,
// nobody is chosen.
std::optional<Candidate> choose_victim(const std::vector<Candidate>& ranking, Amount needed,
                                       Amount wanted);

}  // namespace allot::agent
