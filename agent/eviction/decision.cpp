#include "agent/eviction/decision.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// A stall, and throttling at the tripwire, show up to this long after the growth that caused them.
constexpr Duration kStallLag = 10s;
constexpr Duration kThrottleLag = 5s;
// A stall that has been below its threshold for longer than this was not set off by growth then.
constexpr Duration kLongestStallOnset = 30s;
// A workload that stalls sooner than this after its start never had room, so no growth is to blame.
constexpr Duration kSettledAfter = 15s;

// If growth has caused a shortage, somebody has grown. So unless a candidate above its request
// clearly grows, a first return towards an earlier peak ranks as growth. And if nobody at all is
// growing, so does the last rise.
void count_lesser_growth(const Situation& situation, std::vector<Candidate>& candidates) {
  const auto clearly_grows = [&](const Candidate& one) {
    return one.is_over_request() && one.growth.is_growing &&
           one.growth.amount >= situation.resolution;
  };
  if (std::ranges::any_of(candidates, clearly_grows)) return;
  const auto last = situation.growth.last_to_rise();
  for (Candidate& one : candidates) {
    auto rise = situation.growth.first_regrowth(one.workload->id);
    if (!rise && last && last->first == one.workload->id) rise = last->second;
    if (!rise) continue;
    if (!one.ranks_as_growing || rise->amount > one.growth.amount) one.growth = *rise;
    one.ranks_as_growing = true;
  }
}

// Ranks as growing those whose run of growth has reached `least` and went on after `time`, and no
// others. Returns those of them that are above their request, followed by the workload `also`.
std::vector<Candidate> blame_growth_after(Instant time, Amount least,
                                          std::vector<Candidate>& ranking,
                                          std::optional<std::uint64_t> also = {}) {
  for (Candidate& one : ranking)
    one.ranks_as_growing = one.growth.last_rise > time && one.growth.amount >= least;
  rank(ranking);
  std::vector<Candidate> blamed;
  std::ranges::copy_if(ranking, std::back_inserter(blamed), [&](const Candidate& one) {
    return one.is_over_request() && (one.ranks_as_growing || one.workload->id == also);
  });
  return blamed;
}

// A stall is blamed on those that grew as it began or since, and then on the workload that stalls.
std::vector<Candidate> blamed_for_stall(const Situation& situation,
                                        std::vector<Candidate>& ranking) {
  const Instant began =
      std::max(situation.stalling_since,
               situation.now - situation.rules.settings.stall_period - kLongestStallOnset);
  const bool had_room =
      began - kSettledAfter >= situation.growth.first_seen(situation.stalled_workload);
  return blame_growth_after(had_room ? began - kStallLag : began + kStallLag, situation.resolution,
                            ranking, situation.stalled_workload);
}

// Those above their request that are growing, and have gained more than noise since the last
// eviction.
std::vector<Candidate> grown_since_last_eviction(const Situation& situation,
                                                 std::vector<Candidate> ranking) {
  std::erase_if(ranking, [&](const Candidate& one) {
    return !one.is_over_request() || !one.ranks_as_growing ||
           situation.victims.gain_since_last(*one.workload, situation.growth.resource()) <
               situation.resolution;
  });
  return ranking;
}

// Chooses among the eligible. Where somebody must go, ending an earlier victim's grace period comes
// before a new eviction, if that frees enough.
void choose(const Situation& situation, const std::vector<Candidate>& eligible,
            Amount held_by_victims, EvictionDecision& decision) {
  const ThresholdMet& met = decision.met;
  const Amount needed = met.deficit - held_by_victims;
  decision.victim = choose_victim(
      eligible, needed, std::max(met.wanted - held_by_victims, situation.resolution.percent(25)));
  if (!decision.victim) return;
  const auto is_in_grace = [&](const Candidate& one) {
    return situation.victims.is_in_grace(one.workload->id);
  };
  for (const Candidate& one : decision.ranking) {
    if (!is_in_grace(*decision.victim) && is_in_grace(one) &&
        one.usage >= std::max(needed, Amount{1}))
      decision.victim = one;
  }
  decision.ends_grace = is_in_grace(*decision.victim);
  if (!met.is_urgent()) decision.grace = situation.rules.settings.stop_grace;
}

}  // namespace

std::vector<Candidate> candidates_among(const std::vector<Workload>& workloads,
                                        const Victims& victims, const GrowthTracker& growth) {
  std::vector<Candidate> found;
  for (const Workload& workload : workloads) {
    const auto usage = workload.usage.find(growth.resource());
    if (usage == workload.usage.end() || workload.declared.priority >= kCriticalPriority ||
        (victims.contains(workload.id) && !victims.is_in_grace(workload.id))) {
      continue;
    }
    found.push_back({&workload, usage->second,
                     amount_of(workload.declared.resources, growth.resource()),
                     growth.growth(workload.id)});
  }
  return found;
}

// The first row that applies says who is eligible. `choose` then takes the first of those in the
// ranking whose death would help, or nobody if all of them together would not. Only in row 6 can a
// workload within its request be eligible.
//
//   situation                                          eligible
//   -------------------------------------------------  -----------------------------------------
//   1. allot only reports on this node                 nobody
//   2. a dry run's victims hold as much as is wanted   nobody
//   3. a workload stalls                               those whose growth caused that, and itself
//   4. victims that cannot die hold as much as is      those that have grown since that kill
//      wanted
//   5. the kernel cannot reclaim down to the tripwire  those that grew as that began, or since
//   6. a shrink is due, or the workloads' own memory   every candidate
//      is above the eviction limit
//   7. the most recent growth was not the workloads'   nobody
//   8. the shortage began outside the workloads        the one that has grown most, if any is
//                                                      growing
//   9. otherwise                                       those above their request
EvictionDecision decide_victim(const ThresholdMet& met, const Situation& situation) {
  if (!situation.rules.may_evict) return {.met = met, .why_nobody = "allot only reports here"};
  const bool is_shrink = met.scope == Scope::kShrink;
  EvictionDecision decision{
      met, candidates_among(situation.workloads, situation.victims, situation.growth)};
  if (met.is_slice_memory() || (!is_shrink && !situation.began_outside))
    count_lesser_growth(situation, decision.ranking);
  rank(decision.ranking);
  const auto nobody = [&](const char* why) {
    decision.why_nobody = why;
    return decision;
  };
  const HeldByVictims held = situation.victims.held(met.resource);
  const bool victims_hold_enough = held.dying + held.stuck >= met.wanted;
  constexpr const char* kAlreadyChosen = "a workload already chosen still holds enough";
  if (situation.rules.settings.dry_run && victims_hold_enough) return nobody(kAlreadyChosen);

  std::vector<Candidate> eligible = decision.ranking;
  if (met.scope == Scope::kStall) {
    eligible = blamed_for_stall(situation, decision.ranking);
  } else if (victims_hold_enough) {
    eligible = grown_since_last_eviction(situation, decision.ranking);
    const bool is_theirs = met.scope != Scope::kMachine || situation.workloads_grew_last;
    if (eligible.empty() || !is_theirs || !met.is_urgent() || met.deficit.is_zero())
      return nobody(kAlreadyChosen);
  } else if (met.scope == Scope::kThrottle) {
    eligible = blame_growth_after(situation.throttled_since - kThrottleLag,
                                  situation.growth.noise(), decision.ranking);
  } else if (!is_shrink && !(met.is_slice_memory() && met.deficit > situation.unowned_memory)) {
    std::erase_if(eligible, std::not_fn(&Candidate::is_over_request));
    const bool may_be_others =
        !met.is_slice_memory() || situation.unowned_memory >= situation.resolution.percent(25);
    if (may_be_others && !situation.workloads_grew_last)
      return nobody("the workloads did not cause it");
    if (may_be_others && situation.began_outside) {
      std::erase_if(eligible, std::not_fn(&Candidate::ranks_as_growing));
      const auto grown = [](const Candidate& one) { return one.growth.amount; };
      if (!eligible.empty()) eligible = {*std::ranges::max_element(eligible, {}, grown)};
    }
  }
  choose(situation, eligible, held.dying + held.stuck, decision);
  return decision.victim ? decision : nobody("evicting would not relieve it");
}

}  // namespace allot::agent
