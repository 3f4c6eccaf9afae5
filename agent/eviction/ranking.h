#pragma once

#include <optional>
#include <vector>

#include "agent/eviction/growth_history.h"
#include "agent/workloads/workload.h"

namespace allot::agent {

// A workload that might be evicted, with its usage, request and growth for one resource.
struct Candidate {
  const Workload* workload = nullptr;
  Amount usage{};
  Amount request{};
  Growth growth{};
  // Whether it is ranked as growing. It may be although it has stopped, if its growth is the cause.
  bool ranks_as_growing = growth.is_growing;

  bool is_over_request() const { return usage > request; }
};

// Sorts into the order of eviction:
//
//   1. Those above their request go before those within it.
//   2. Then the lower priority goes first.
//   3. Then one that is still growing goes before one that has stopped.
//   4. Among those growing, the one that has grown most since it last held steady goes first.
//   5. Among the others, the one with the larger excess over its request goes first.
//
// Without 3 and 4, this is kubelet's order.
void rank(std::vector<Candidate>& candidates);

// Returns the first candidate whose eviction helps to free `wanted`, the amount to aim for.
// `needed` is the least that would get back to the threshold; if all candidates together use less,
// nobody is chosen.
std::optional<Candidate> choose_victim(const std::vector<Candidate>& ranking, Amount needed,
                                       Amount wanted);

}  // namespace allot::agent
