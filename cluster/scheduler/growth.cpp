#include "cluster/scheduler/growth.h"

namespace allot::cluster {
namespace {

// A group that may get replicas.
struct Party {
  GroupId group;
  Count held = 0;
  Count former = 0;
  Count room = 0;  // counted only as far as the policy needs
  Count weight = 1;
  std::uint64_t lot = 0;
  Count added = 0;

  bool is_returning() const { return held + added < former; }
};

class Divider {
 public:
  Divider(const Layout& layout, Count need, Budget& budget, Return going_back)
      : layout_(layout), rules_(layout.rules), need_(need), budget_(budget), return_(going_back) {}

  std::vector<NodeId> divide() && {
    gather_held();
    for (std::size_t party = 0; party < parties_.size(); ++party) fill(party, rules_.min_per_group);
    const std::size_t in_use = parties_.size();
    open_groups();
    for (std::size_t party = in_use; party < parties_.size(); ++party) {
      fill(party, rules_.min_per_group);
    }
    if (rules_.packs()) {
      for (std::size_t party = 0; party < parties_.size(); ++party) fill(party, kMostReplicas);
    } else {
      deal_by_webster();
    }
    return std::move(chosen_);
  }

 private:
  bool goes_by_room() const { return rules_.packs() || rules_.division == Division::kProportional; }
  Count least_to_open() const { return std::max<Count>(rules_.min_per_group, 1); }

  Party party_of(GroupId group, Count room) const {
    const Grouping& grouping = layout_.grouping();
    return {.group = group,
            .room = room,
            .weight = goes_by_room() ? room : rules_.weight_of(grouping.names[group]),
            .lot = draw(layout_.placement.hash, grouping.hashes[group])};
  }

  // Under a cap on groups, one that cannot take its share is a worse choice than one that can.
  Count enough_room() const {
    if (goes_by_room()) return kMostReplicas;
    const Count slots = std::max<Count>(rules_.max_groups - layout_.groups_in_use(), 1);
    return std::max(least_to_open(), (need_ + slots - 1) / slots);
  }

  void gather_held() {
    if (goes_by_room()) layout_.rooms();
    for (const auto& [group, held] : layout_.held()) {
      if (group == Grouping::kNone) continue;
      Party party = party_of(group, layout_.room_in(group, enough_room()));
      party.held = held.planned;
      party.former = return_ == Return::kPreferred ? held.sent : 0;
      (party.held > 0 ? parties_ : unopened_).push_back(party);
    }
    std::ranges::sort(parties_, std::greater{}, [](const Party& one) {
      return std::pair{one.held, one.lot};
    });
  }

  // Adds the best groups that hold nothing, and no more than could get a replica.
  void open_groups() {
    Count uncovered = need_;
    for (const Party& party : parties_) uncovered -= rules_.packs() ? party.room - party.added : 0;
    const Count slots = std::min(rules_.max_groups - std::ssize(parties_), need_ / least_to_open());
    if (slots <= 0 || uncovered <= 0) return;
    std::erase_if(unopened_, [&](const Party& one) { return one.room < least_to_open(); });
    scout(slots);
    keep_best(slots);
    std::ranges::sort(unopened_, [&](const Party& a, const Party& b) { return is_better(a, b); });
    for (const Party& party : unopened_) {
      if (uncovered <= 0) break;
      if (rules_.packs()) uncovered -= party.room;
      parties_.push_back(party);
    }
  }

  bool is_better(const Party& left, const Party& right) const {
    const auto rank = [&](const Party& one) {
      const bool can_stay = rules_.packs() && one.former > 0 && one.room >= need_;
      return std::tuple{can_stay, one.room, one.weight, one.former, one.lot};
    };
    return rank(left) > rank(right);
  }

  // Returns whether any had to go, and then the last is the worst of those kept.
  bool keep_best(Count slots) {
    if (std::ssize(unopened_) <= slots) return false;
    std::nth_element(unopened_.begin(), unopened_.begin() + slots - 1, unopened_.end(),
                     [&](const Party& a, const Party& b) { return is_better(a, b); });
    unopened_.erase(unopened_.begin() + slots, unopened_.end());
    return true;
  }

  void scout(Count slots) {
    const Grouping& grouping = layout_.grouping();
    const Count enough = enough_room();
    // Returns whether the group has all the room that could be asked of it.
    const auto consider = [&](GroupId group) {
      if (group == Grouping::kNone || layout_.held().contains(group)) return false;
      const Party party = party_of(group, layout_.room_in(group, enough));
      if (party.room >= least_to_open() && party.weight > 0) unopened_.push_back(party);
      return party.room >= enough;
    };
    if (goes_by_room()) {
      scout_roomiest(slots);
    } else if (rules_.division == Division::kWeighted) {
      for (const auto& [name, weight] : rules_.weights) consider(grouping.find(name));
    } else {
      Walk walk{grouping.names.size(), layout_.placement.hash};
      for (auto group = walk.next(); group && slots > 0; group = walk.next()) {
        if (consider(*group)) --slots;
      }
    }
  }

  void scout_roomiest(Count slots) {
    std::pair<Count, std::uint64_t> bar{least_to_open(), 0};
    const std::span<const Count> rooms = layout_.rooms();
    const std::span<const std::uint64_t> hashes = layout_.grouping().hashes;
    for (GroupId group = 0; group < rooms.size(); ++group) {
      const Count room = rooms[group];
      if (room < bar.first || std::pair{room, draw(layout_.placement.hash, hashes[group])} < bar ||
          layout_.held().contains(group)) {
        continue;
      }
      unopened_.push_back(party_of(group, room));
      if (std::ssize(unopened_) > 2 * slots && keep_best(slots) && unopened_.back().former == 0) {
        bar = {unopened_.back().room, unopened_.back().lot};
      }
    }
  }

  bool give(std::size_t index) {
    Party& party = parties_[index];
    const Template& replica = layout_.template_in(party.group);
    if (need_ == 0 || party.held + party.added >= rules_.max_per_group ||
        !budget_.covers(replica)) {
      return false;
    }
    pickers_.resize(parties_.size());
    if (!pickers_[index]) pickers_[index].emplace(layout_, party.group, return_);
    const auto node = pickers_[index]->take();
    if (!node) return false;
    budget_.spend(replica);
    chosen_.push_back(*node);
    ++party.added;
    --need_;
    return true;
  }

  void fill(std::size_t party, Count up_to) {
    while (parties_[party].held + parties_[party].added < up_to && give(party)) {
    }
  }

  // A group's room already leaves out what it holds, so by room only the new replicas are divided.
  Count seats_of(const Party& party) const {
    return party.added + (goes_by_room() ? 0 : party.held);
  }

  void deal_by_webster() {
    const auto comes_later = [&](std::size_t left, std::size_t right) {
      const Party& a = parties_[left];
      const Party& b = parties_[right];
      const auto order =
          compare_shares(2 * seats_of(a) + 1, a.weight, 2 * seats_of(b) + 1, b.weight);
      if (std::is_neq(order)) return std::is_gt(order);
      return std::tuple{!a.is_returning(), seats_of(a), a.lot} >
             std::tuple{!b.is_returning(), seats_of(b), b.lot};
    };
    std::vector<std::size_t> queue(parties_.size());
    std::iota(queue.begin(), queue.end(), 0);
    std::ranges::make_heap(queue, comes_later);
    while (need_ > 0 && !queue.empty()) {
      std::ranges::pop_heap(queue, comes_later);
      if (give(queue.back())) {
        std::ranges::push_heap(queue, comes_later);
      } else {
        queue.pop_back();
      }
    }
  }

  const Layout& layout_;
  const Rules& rules_;
  Count need_;
  Budget& budget_;
  Return return_;
  std::vector<Party> parties_;
  std::vector<Party> unopened_;
  std::vector<std::optional<NodePicker>> pickers_;  // by party
  std::vector<NodeId> chosen_;
};

}  // namespace

std::vector<NodeId> choose_additions(const Layout& layout, Count need, Budget& budget,
                                     Return going_back) {
  // Known beforehand, it keeps a group from being opened short of its minimum.
  if (layout.rules.overrides.empty()) need = std::min(need, budget.count_of(*layout.rules.base));
  if (need <= 0) return {};
  return Divider{layout, need, budget, going_back}.divide();
}

}  // namespace allot::cluster
