// Brings a workload back to what its policy would give now, as after a node has joined or returned.

#include "cluster/rebalance/plugin.h"
#include "cluster/scheduler/growth.h"
#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

// One step for one workload.
class Step {
 public:
  Step(const Index& index, const Placement& workload, Evictor& evictor)
      : evictor_(evictor),
        layout_(index.model, workload, &evictor.shut_nodes()),
        rules_(workload.rules),
        used_(groups_in_use(layout_)) {}

  bool take() { return across_groups() || within_groups(); }

 private:
  const std::string& name_of(GroupId group) const { return layout_.grouping().names[group]; }

  std::optional<NodeId> next_node_in(GroupId group) const {
    return NodePicker{layout_, group, Return::kNotPreferred}.take();
  }

  // The node that has the most, of those that may give one up.
  std::optional<NodeId> fullest_node_in(GroupId group) const {
    std::optional<NodeId> fullest;
    const auto rank = [&](NodeId node) {
      return std::pair{layout_.placement.planned_on(node), layout_.model.node(node).hash};
    };
    for (const NodeId node : layout_.held().at(group).nodes) {
      if (evictor_.may_leave(layout_.placement, node) &&
          (!fullest || rank(node) > rank(*fullest))) {
        fullest = node;
      }
    }
    return fullest;
  }

  // The smallest first.
  static std::vector<GroupId> groups_in_use(const Layout& layout) {
    std::vector<std::pair<Count, GroupId>> sized;
    for (const auto& [group, held] : layout.held()) {
      if (group != Grouping::kNone && held.planned > 0) sized.emplace_back(held.planned, group);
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
        return empty_the_smallest();
      case Division::kProportional:
        return follow_the_room();
      default:
        return follow_the_weights();
    }
  }

  // From the group furthest above its share, if that is further than the target would be.
  template <typename Weight>
  bool move_from_surplus(std::optional<NodeId> to, const Weight& weight_of) {
    if (!to) return false;
    const auto last_seat = [&](GroupId group) { return 2 * layout_.planned_in(group) - 1; };
    const GroupId target = layout_.group_of(*to);
    std::vector<std::pair<GroupId, Count>> sources;
    const Count target_weight = weight_of(target);
    for (const GroupId group : used_) {
      const Count weight = weight_of(group);
      if (layout_.planned_in(target) < rules_.min_per_group ||
          std::is_gt(
              compare_shares(last_seat(group), weight, last_seat(target) + 2, target_weight))) {
        sources.emplace_back(group, weight);
      }
    }
    std::ranges::stable_sort(sources, [&](const auto& left, const auto& right) {
      return std::is_gt(
          compare_shares(last_seat(left.first), left.second, last_seat(right.first), right.second));
    });
    return std::ranges::any_of(sources, [&](const auto& one) { return move(one.first, to); });
  }

  bool follow_the_weights() {
    Budget unlimited;
    const auto next = choose_additions(layout_, std::max<Count>(rules_.min_per_group, 1), unlimited,
                                       Return::kNotPreferred);
    return move_from_surplus(next.empty() ? std::nullopt : std::optional{next[0]},
                             [&](GroupId group) { return rules_.weight_of(name_of(group)); });
  }

  // A group weighs as much as it would have room for without the workload.
  bool follow_the_room() {
    GroupId best = Grouping::kNone;
    Count best_weight = 0;
    Count best_seat = 1;
    const auto consider = [&](GroupId group, Count room, Count held) {
      if (room == 0 ||
          std::is_gteq(compare_shares(2 * held + 1, room + held, best_seat, best_weight)))
        return;
      std::tie(best, best_weight, best_seat) = std::tuple{group, room + held, 2 * held + 1};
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

  bool empty_the_smallest() {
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

class RestoreDistribution final : public Plugin {
 public:
  void run(const Index& index, Evictor& evictor) const override {
    for (const Placement* workload : index.workloads()) {
      while (evictor.may_move(*workload) && Step{index, *workload, evictor}.take()) {
      }
    }
  }
};

}  // namespace

std::unique_ptr<const Plugin> restore_distribution(const PluginArguments& /*arguments*/) {
  return std::make_unique<RestoreDistribution>();
}

}  // namespace allot::cluster
