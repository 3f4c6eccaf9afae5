// Brings a workload back to what its policy would give now, as after a node has joined or returned.

#include "cluster/rebalance/plugin.h"
#include "cluster/scheduler/scaling.h"
#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

// Looks for one move that improves one workload's distribution.
class MoveFinder {
 public:
  MoveFinder(const LoadIndex& index, const Placement& workload, Evictor& evictor)
      : evictor_(evictor),
        layout_(index.model, workload, &evictor.excluded_nodes()),
        rules_(workload.rules),
        used_(groups_in_use(layout_)) {}

  bool take() { return across_groups() || within_groups(); }

 private:
  const std::string& name_of(GroupId group) const { return layout_.grouping().names[group]; }

  std::optional<NodeId> next_node_in(GroupId group) const {
    return NodePicker{layout_, group, PreferSent::kNo}.take();
  }

  // The node with the most replicas, among those that a replica may leave.
  std::optional<NodeId> fullest_node_in(GroupId group) const {
    std::optional<NodeId> fullest;
    const auto rank = [&](NodeId node) {
      return std::pair{layout_.placement.planned_on(node), layout_.model.node(node).hash};
    };
    for (const NodeId node : layout_.bound().at(group).nodes) {
      if (evictor_.may_leave(layout_.placement, node) &&
          (!fullest || rank(node) > rank(*fullest))) {
        fullest = node;
      }
    }
    return fullest;
  }

  // The groups that have replicas, those with the fewest first.
  static std::vector<GroupId> groups_in_use(const Layout& layout) {
    std::vector<std::pair<Count, GroupId>> sized;
    for (const auto& [group, bound] : layout.bound()) {
      if (group != Grouping::kNone && bound.planned > 0) sized.emplace_back(bound.planned, group);
    }
    std::ranges::sort(sized);
    std::vector<GroupId> used(sized.size());
    std::ranges::transform(sized, used.begin(), [](const auto& one) { return one.second; });
    return used;
  }

  bool move(GroupId from, std::optional<NodeId> to) {
    const auto source = to ? fullest_node_in(from) : std::nullopt;
    if (!source) return false;
    if (rules_.division != Division::kProportional &&
        effect_of_move(layout_, *source, *to) != Effect::kBetter) {
      return false;
    }
    const GroupId target = layout_.group_of(*to);
    const std::string reason =
        from == target
            ? fmt::format("spreads the replicas in {}", name_of(from))
            : fmt::format("restores the distribution: {} has {} and {} has {}", name_of(from),
                          layout_.planned_in(from), name_of(target), layout_.planned_in(target));
    return evictor_.move(layout_, *source, *to, reason);
  }

  bool across_groups() {
    switch (rules_.division) {
      case Division::kReplicate:
        return false;
      case Division::kPacked:
      case Division::kSingle:
        return empty_smallest_group();
      case Division::kProportional:
        return balance_by_room();
      default:
        return balance_by_weight();
    }
  }

  // Moves a replica to `to` from the group that is furthest above its share, provided that it is
  // further above than the destination's group would be afterwards.
  template <typename Weight>
  bool move_from_surplus(std::optional<NodeId> to, const Weight& weight_of) {
    if (!to) return false;
    const auto last_divisor = [&](GroupId group) { return 2 * layout_.planned_in(group) - 1; };
    const GroupId target = layout_.group_of(*to);
    std::vector<std::pair<GroupId, Count>> sources;
    const Count target_weight = weight_of(target);
    for (const GroupId group : used_) {
      const Count weight = weight_of(group);
      if (layout_.planned_in(target) < rules_.min_per_group ||
          std::is_gt(compare_shares(last_divisor(group), weight, last_divisor(target) + 2,
                                    target_weight))) {
        sources.emplace_back(group, weight);
      }
    }
    std::ranges::stable_sort(sources, [&](const auto& left, const auto& right) {
      return std::is_gt(compare_shares(last_divisor(left.first), left.second,
                                       last_divisor(right.first), right.second));
    });
    return std::ranges::any_of(sources, [&](const auto& one) { return move(one.first, to); });
  }

  bool balance_by_weight() {
    Budget unlimited;
    const auto next = choose_additions(layout_, std::max<Count>(rules_.min_per_group, 1), unlimited,
                                       PreferSent::kNo);
    return move_from_surplus(next.empty() ? std::nullopt : std::optional{next[0]},
                             [&](GroupId group) { return rules_.weight_of(name_of(group)); });
  }

  // For the proportional policy. A group's weight is the room that it would have without this
  // workload.
  bool balance_by_room() {
    GroupId best = Grouping::kNone;
    Count best_weight = 0;
    Count best_divisor = 1;
    const auto consider = [&](GroupId group, Count room, Count bound) {
      if (room == 0 ||
          std::is_gteq(compare_shares(2 * bound + 1, room + bound, best_divisor, best_weight)))
        return;
      std::tie(best, best_weight, best_divisor) = std::tuple{group, room + bound, 2 * bound + 1};
    };
    const std::span<const Count> rooms = layout_.rooms();
    for (const GroupId group : used_) consider(group, rooms[group], layout_.planned_in(group));
    Count least = std::max<Count>(rules_.min_per_group, 1);
    for (GroupId group = 0; layout_.groups_in_use() < rules_.max_groups && group < rooms.size();
         ++group) {
      if (rooms[group] < least || layout_.planned_in(group) > 0) continue;
      consider(group, rooms[group], 0);
      least = rooms[group] + 1;
    }
    if (best == Grouping::kNone) return false;
    return move_from_surplus(next_node_in(best), [&](GroupId group) {
      return rooms[group] + layout_.planned_in(group);
    });
  }

  bool empty_smallest_group() {
    if (used_.size() < 2) return false;
    const Count need = layout_.planned_in(used_[0]);
    Count room = 0;
    std::optional<GroupId> target;
    for (const GroupId group : std::span{used_}.subspan(1)) {
      const Count here = layout_.room_in(group, need);
      room += here;
      if (here > 0) target = group;
    }
    return room >= need && move(used_[0], next_node_in(*target));
  }

  bool within_groups() {
    if (rules_.by().empty()) return false;
    return std::ranges::any_of(used_, [&](GroupId group) {
      const auto from = fullest_node_in(group);
      const auto to = from ? next_node_in(group) : std::nullopt;
      return to && layout_.placement.planned_on(*to) + 1 < layout_.placement.planned_on(*from) &&
             move(group, to);
    });
  }

  Evictor& evictor_;
  Layout layout_;
  const Rules& rules_;
  std::vector<GroupId> used_;
};

}  // namespace

Plugin restore_distribution(const PluginArguments& /*arguments*/) {
  return [](const LoadIndex& index, Evictor& evictor) {
    evictor.move_all(index, [&](const Placement& one) {
      return MoveFinder{index, one, evictor}.take();
    });
  };
}

}  // namespace allot::cluster
