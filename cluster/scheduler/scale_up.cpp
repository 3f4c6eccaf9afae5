#include "cluster/scheduler/scaling.h"

namespace allot::cluster {
namespace {

// One group's share of the workload while new replicas are divided.
struct Share {
  GroupId group;
  // The replicas that were planned in the group before, and those that were sent to it.
  Count bound = 0;
  Count sent = 0;
  // Counted only as far as the policy needs to know.
  Count room = 0;
  Count weight = 1;
  std::uint64_t tie_break = 0;
  Count added = 0;

  bool is_below_sent() const { return bound + added < sent; }
};

// Divides new replicas among groups. It first brings the groups in use up to minPerGroup, then adds
// unused groups, and then hands out the rest by the policy.
class Divider {
 public:
  Divider(const Layout& layout, Count need, Budget& budget, PreferSent prefer_sent)
      : layout_(layout),
        rules_(layout.rules),
        need_(need),
        budget_(budget),
        prefer_sent_(prefer_sent) {}

  std::vector<NodeId> divide() && {
    gather_bound();
    for (std::size_t share = 0; share < shares_.size(); ++share) fill(share, rules_.min_per_group);
    const std::size_t in_use = shares_.size();
    add_unused_groups();
    for (std::size_t share = in_use; share < shares_.size(); ++share) {
      fill(share, rules_.min_per_group);
    }
    if (rules_.packs()) {
      for (std::size_t share = 0; share < shares_.size(); ++share) fill(share, kMostReplicas);
    } else {
      divide_by_webster();
    }
    return std::move(chosen_);
  }

 private:
  bool weighs_by_room() const {
    return rules_.packs() || rules_.division == Division::kProportional;
  }
  Count least_per_group() const { return std::max<Count>(rules_.min_per_group, 1); }

  Share share_of(GroupId group, Count room) const {
    const Grouping& grouping = layout_.grouping();
    return {.group = group,
            .room = room,
            .weight = weighs_by_room() ? room : rules_.weight_of(grouping.names[group]),
            .tie_break = mix_hash(layout_.placement.hash, grouping.hashes[group])};
  }

  // How far a group's room must be counted. With maxGroups, a group that can take its whole share
  // is a better choice than one that cannot, so counting goes up to that share.
  Count enough_room() const {
    if (weighs_by_room()) return kMostReplicas;
    const Count slots = std::max<Count>(rules_.max_groups - layout_.groups_in_use(), 1);
    return std::max(least_per_group(), (need_ + slots - 1) / slots);
  }

  void gather_bound() {
    if (weighs_by_room()) layout_.rooms();
    for (const auto& [group, bound] : layout_.bound()) {
      if (group == Grouping::kNone) continue;
      Share share = share_of(group, layout_.room_in(group, enough_room()));
      share.bound = bound.planned;
      share.sent = prefer_sent_ == PreferSent::kYes ? bound.sent : 0;
      (share.bound > 0 ? shares_ : unused_).push_back(share);
    }
    std::ranges::sort(shares_, std::greater{}, [](const Share& one) {
      return std::pair{one.bound, one.tie_break};
    });
  }

  // Adds the best unused groups to `shares_`, but no more of them than could get a replica.
  void add_unused_groups() {
    Count uncovered = need_;
    for (const Share& share : shares_) uncovered -= rules_.packs() ? share.room - share.added : 0;
    const Count slots =
        std::min(rules_.max_groups - std::ssize(shares_), need_ / least_per_group());
    if (slots <= 0 || uncovered <= 0) return;
    std::erase_if(unused_, [&](const Share& one) { return one.room < least_per_group(); });
    find_unused(slots);
    keep_best(slots);
    std::ranges::sort(unused_, [&](const Share& a, const Share& b) { return is_better(a, b); });
    for (const Share& share : unused_) {
      if (uncovered <= 0) break;
      if (rules_.packs()) uncovered -= share.room;
      shares_.push_back(share);
    }
  }

  bool is_better(const Share& left, const Share& right) const {
    const auto rank = [&](const Share& one) {
      const bool can_stay = rules_.packs() && one.sent > 0 && one.room >= need_;
      return std::tuple{can_stay, one.room, one.weight, one.sent, one.tie_break};
    };
    return rank(left) > rank(right);
  }

  // Cuts `unused_` down to the best `slots` groups. Returns whether any were dropped; if so, the
  // last one is the worst of those kept.
  bool keep_best(Count slots) {
    if (std::ssize(unused_) <= slots) return false;
    std::nth_element(unused_.begin(), unused_.begin() + slots - 1, unused_.end(),
                     [&](const Share& a, const Share& b) { return is_better(a, b); });
    unused_.erase(unused_.begin() + slots, unused_.end());
    return true;
  }

  // Adds to `unused_` enough groups without bindings for the best `slots` to be among them.
  void find_unused(Count slots) {
    const Grouping& grouping = layout_.grouping();
    const Count enough = enough_room();
    // Returns whether the group has room for its whole share.
    const auto consider = [&](GroupId group) {
      if (group == Grouping::kNone || layout_.bound().contains(group)) return false;
      const Share share = share_of(group, layout_.room_in(group, enough));
      if (share.room >= least_per_group() && share.weight > 0) unused_.push_back(share);
      return share.room >= enough;
    };
    if (weighs_by_room()) {
      find_roomiest(slots);
    } else if (rules_.division == Division::kWeighted) {
      for (const auto& [name, weight] : rules_.weights) consider(grouping.find(name));
    } else {
      Permutation order{grouping.names.size(), layout_.placement.hash};
      for (auto group = order.next(); group && slots > 0; group = order.next()) {
        if (consider(*group)) --slots;
      }
    }
  }

  void find_roomiest(Count slots) {
    std::pair<Count, std::uint64_t> cutoff{least_per_group(), 0};
    const std::span<const Count> rooms = layout_.rooms();
    const std::span<const std::uint64_t> hashes = layout_.grouping().hashes;
    for (GroupId group = 0; group < rooms.size(); ++group) {
      const Count room = rooms[group];
      if (room < cutoff.first ||
          std::pair{room, mix_hash(layout_.placement.hash, hashes[group])} < cutoff ||
          layout_.bound().contains(group)) {
        continue;
      }
      unused_.push_back(share_of(group, room));
      if (std::ssize(unused_) > 2 * slots && keep_best(slots) && unused_.back().sent == 0) {
        cutoff = {unused_.back().room, unused_.back().tie_break};
      }
    }
  }

  // Adds one replica to a group. Returns false if none is needed, allowed or fits.
  bool add_replica(std::size_t index) {
    Share& share = shares_[index];
    const Template& replica = layout_.template_in(share.group);
    if (need_ == 0 || share.bound + share.added >= rules_.max_per_group ||
        !budget_.covers(replica)) {
      return false;
    }
    pickers_.resize(shares_.size());
    if (!pickers_[index]) pickers_[index].emplace(layout_, share.group, prefer_sent_);
    const auto node = pickers_[index]->take();
    if (!node) return false;
    budget_.spend(replica);
    chosen_.push_back(*node);
    ++share.added;
    --need_;
    return true;
  }

  void fill(std::size_t share, Count up_to) {
    while (shares_[share].bound + shares_[share].added < up_to && add_replica(share)) {
    }
  }

  // The n of Webster's method. A group's room already excludes the replicas that it has, so a
  // policy that weighs by room counts only the new ones.
  Count webster_count(const Share& share) const {
    return share.added + (weighs_by_room() ? 0 : share.bound);
  }

  void divide_by_webster() {
    const auto comes_later = [&](std::size_t left, std::size_t right) {
      const Share& a = shares_[left];
      const Share& b = shares_[right];
      const auto order =
          compare_shares(2 * webster_count(a) + 1, a.weight, 2 * webster_count(b) + 1, b.weight);
      if (std::is_neq(order)) return std::is_gt(order);
      return std::tuple{!a.is_below_sent(), webster_count(a), a.tie_break} >
             std::tuple{!b.is_below_sent(), webster_count(b), b.tie_break};
    };
    std::vector<std::size_t> queue(shares_.size());
    std::iota(queue.begin(), queue.end(), 0);
    std::ranges::make_heap(queue, comes_later);
    while (need_ > 0 && !queue.empty()) {
      std::ranges::pop_heap(queue, comes_later);
      if (add_replica(queue.back())) {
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
  PreferSent prefer_sent_;
  std::vector<Share> shares_;
  std::vector<Share> unused_;
  std::vector<std::optional<NodePicker>> pickers_;  // in the order of `shares_`
  std::vector<NodeId> chosen_;
};

}  // namespace

std::vector<NodeId> choose_additions(const Layout& layout, Count need, Budget& budget,
                                     PreferSent prefer_sent) {
  // Apply the quota up front where that is possible, so that no group is started and then left
  // below minPerGroup.
  if (layout.rules.overrides.empty()) need = std::min(need, budget.count_of(*layout.rules.base));
  if (need <= 0) return {};
  return Divider{layout, need, budget, prefer_sent}.divide();
}

}  // namespace allot::cluster
