#include "agent/eviction/ranking.h"

#include <algorithm>
#include <tuple>

namespace allot::agent {

void rank(std::vector<Candidate>& candidates) {
  std::ranges::sort(candidates, {}, [](const Candidate& one) {
    const std::int64_t grown = one.ranks_as_growing ? one.growth.amount.count() : 0;
    return std::tuple{!one.is_over_request(), one.workload->declared.priority, -grown,
                      one.request.count() - one.usage.count(), one.workload->id};
  });
}

std::optional<Candidate> choose_victim(const std::vector<Candidate>& ranking, Amount needed,
                                       Amount wanted) {
  Amount freed;
  auto end = ranking.begin();
  for (; end != ranking.end() && freed < std::max(needed, wanted); ++end) freed += end->usage;
  if (freed.is_zero() || freed < needed) return std::nullopt;
  // The candidates before `end` would free enough together. One of them is skipped if it is not
  // growing and the others still free enough: with 1Gi wanted, there is no use in evicting 20Mi
  // before 2Gi. None is skipped if those others include a workload within its request.
  const Amount enough = std::min(freed, std::max(needed, wanted));
  const bool may_skip = std::prev(end)->is_over_request();
  for (auto next = ranking.begin(); next != end; ++next) {
    if (next->usage.is_zero()) continue;
    if (!may_skip || next->ranks_as_growing || freed - next->usage < enough) return *next;
    freed = freed - next->usage;
  }
  return std::nullopt;
}

}  // namespace allot::agent
