// Brings a workload back to what its policy would give now, as after a node has joined or returned.

#include "cluster/plan/growth.h"
#include "cluster/rebalance/plugin.h"
#include "errors/error.h"

namespace allot {
namespace {

// One step for one workload.
class Step {
 public:
  Step(const Index& index, const Placement& workload, Evictor& evictor)
      : evictor_(evictor),
        layout_(index.model, workload, [&](NodeId node) { return evictor.may_enter(node); }),
        rules_(workload.rules) {}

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

  // Those in use, the smallest first.
  std::vector<GroupId> groups() const {
    std::vector<GroupId> used;
    for (const auto& [group, held] : layout_.held()) {
      if (group != Grouping::kNone && held.planned > 0) used.push_back(group);
    }
    std::ranges::sort(used, {}, [&](GroupId group) {
      return std::pair{layout_.planned_in(group), group};
    });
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
    for (const GroupId group : groups()) {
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
    for (const GroupId group : groups()) {
      consider(group, layout_.room_in(group, kMostReplicas), layout_.planned_in(group));
    }
    if (layout_.groups_in_use() < rules_.max_groups) {
      layout_.for_each_other_group([&](GroupId group, Count room) {
        if (room >= rules_.min_per_group) consider(group, room, 0);
      });
    }
    if (best == Grouping::kNone) return false;
    return move_from_surplus(next_node_in(best), [&](GroupId group) {
      return layout_.room_in(group, kMostReplicas) + layout_.planned_in(group);
    });
  }

  bool empty_the_smallest() {
    const std::vector<GroupId> used = groups();
    if (used.size() < 2) return false;
    const Count need = layout_.planned_in(used[0]);
    Count room = 0;
    std::optional<GroupId> target;
    for (const GroupId group : std::span{used}.subspan(1)) {
      const Count here = layout_.room_in(group, need);
      room += here;
      if (here > 0) target = group;
    }
    return room >= need && move(used[0], next_node_in(*target));
  }

  bool within_groups() {
    if (rules_.by().empty()) return false;
    return std::ranges::any_of(groups(), [&](GroupId group) {
      const auto from = fullest_node_in(group);
      const auto to = from ? next_node_in(group) : std::nullopt;
      return to && layout_.placement.planned_on(*to) + 1 < layout_.placement.planned_on(*from) &&
             move(group, to);
    });
  }

  Evictor& evictor_;
  Layout layout_;
  const Rules& rules_;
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

}  // namespace allot
