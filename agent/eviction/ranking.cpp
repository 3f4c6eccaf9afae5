#include "agent/eviction/ranking.h"

#include <algorithm>
#include <tuple>

namespace allot::agent {

void rank(std::vector<Candidate>& candidates) {
  std::ranges::sort(candidates, {}, [](const Candidate& one) {
    return std::tuple{!one.is_over_request(), one.workload->declared.priority,
                      one.request.count() - one.usage.count(), one.workload->id};
  });
  // Growth cannot be compared with an excess over a request. So the candidates without a request
  // are sorted again, within the positions that they already hold.
  std::vector<std::size_t> positions;
  std::vector<Candidate> without_request;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (!candidates[i].request.is_zero() || !candidates[i].is_over_request()) continue;
    positions.push_back(i);
    without_request.push_back(candidates[i]);
  }
  std::ranges::stable_sort(without_request, {}, [](const Candidate& one) {
    return std::pair{one.workload->declared.priority, -one.growth.count()};
  });
  for (std::size_t i = 0; i < positions.size(); ++i) candidates[positions[i]] = without_request[i];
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
    if (!may_skip || !next->growth.is_zero() || freed - next->usage < enough) return *next;
    freed = freed - next->usage;
  }
  return std::nullopt;
}

}  // namespace allot::agent
