#include "agent/eviction/ranking.h"

#include <algorithm>
#include <tuple>

namespace allot::agent {

void rank(std::vector<Candidate>& candidates) {
  std::ranges::sort(candidates, {}, [](const Candidate& one) {
    return std::tuple{!one.is_over_request(), one.workload->declared.priority,
                      one.request.count() - one.usage.count(), one.workload->id};
  });
  // Growth and excess do not compare, so those without a request only swap places among themselves.
  std::vector<std::size_t> places;
  std::vector<Candidate> undeclared;
  for (std::size_t place = 0; place < candidates.size(); ++place) {
    if (!candidates[place].request.is_zero() || !candidates[place].is_over_request()) continue;
    places.push_back(place);
    undeclared.push_back(candidates[place]);
  }
  std::ranges::stable_sort(undeclared, {}, [](const Candidate& one) {
    return std::pair{one.workload->declared.priority, -one.growth.count()};
  });
  for (std::size_t i = 0; i < places.size(); ++i) candidates[places[i]] = undeclared[i];
}

std::optional<Candidate> choose_victim(const std::vector<Candidate>& ranking, Amount needed,
                                       Amount wanted) {
  Amount freed;
  auto end = ranking.begin();
  for (; end != ranking.end() && freed < std::max(needed, wanted); ++end) freed += end->usage;
  if (freed.is_zero() || freed < needed) return std::nullopt;
  // One so small that those behind it must go anyway is spared, though never at the cost of a
  // workload that keeps within its request.
  const Amount enough = std::min(freed, std::max(needed, wanted));
  const bool may_spare = std::prev(end)->is_over_request();
  for (auto next = ranking.begin(); next != end; ++next) {
    if (next->usage.is_zero()) continue;
    if (!may_spare || !next->growth.is_zero() || freed - next->usage < enough) return *next;
    freed = freed - next->usage;
  }
  return std::nullopt;
}

}  // namespace allot::agent
