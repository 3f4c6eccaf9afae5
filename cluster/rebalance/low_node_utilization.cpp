// The plugin LowNodeUtilization. It moves replicas from overused nodes, which have some resource
// above targetThresholds, to underused ones, which have all at or below thresholds. No move makes
// its destination overused.

#include "cluster/rebalance/plugin.h"
#include "lib/errors/error.h"
#include "resources/portion.h"

namespace allot::cluster {
namespace {

using Levels = std::map<std::string, Portion>;

// The destinations tried for one move: this many in each group that the workload uses, and this
// many in all other groups together.
constexpr std::size_t kMostTargetsTried = 16;

Levels parse_levels(const api::Quantities& texts) {
  Levels levels;
  for (const auto& [resource, text] : api::sorted(texts)) {
    levels[parse_resource_name(resource)] =
        Portion::parse(resource, text.ends_with('%') ? text : text + "%");
  }
  return levels;
}

// The first resource that would be above its level with `more` added, or "".
std::string above(const LoadIndex& index, NodeId node, const Levels& levels,
                  const Resources& more = {}) {
  const Resources& allocatable = index.model.node(node).allocatable;
  for (const auto& [resource, level] : levels) {
    const Amount requested = amount_of(index.requested(node), resource) + amount_of(more, resource);
    if (requested > level.of(amount_of(allocatable, resource, Amount::unlimited())))
      return resource;
  }
  return "";
}

class LowNodeUtilization {
 public:
  LowNodeUtilization(Levels low, Levels high) : low_(std::move(low)), high_(std::move(high)) {}

  void operator()(const LoadIndex& index, Evictor& evictor) const {
    std::vector<NodeId> underused;
    for (const auto& [name, node] : index.model.node_ids()) {
      if ((index.model.traits(node) & kSchedulable) != 0 && above(index, node, low_).empty()) {
        underused.push_back(node);
      }
    }
    if (underused.empty()) return;
    evictor.move_all(
        index, [&](const Placement& one) { return move_one(index, one, underused, evictor); });
  }

 private:
  std::vector<NodeId> targets_for(const LoadIndex& index, const Layout& layout,
                                  const std::vector<NodeId>& underused,
                                  const Evictor& evictor) const {
    std::vector<NodeId> targets;
    std::map<GroupId, std::size_t> found;
    for (const NodeId node : underused) {
      const GroupId group = layout.group_of(node);
      if (group == Grouping::kNone || evictor.excluded_nodes()[node]) continue;
      std::size_t& count = found[layout.planned_in(group) > 0 ? group : Grouping::kNone];
      const Template& replica = layout.template_in(group);
      if (count < kMostTargetsTried && layout.room_on(node, replica) > 0 &&
          above(index, node, high_, replica.requests).empty()) {
        targets.push_back(node);
        ++count;
      }
    }
    return targets;
  }

  bool move_one(const LoadIndex& index, const Placement& workload,
                const std::vector<NodeId>& underused, Evictor& evictor) const {
    std::map<std::string_view, std::pair<NodeId, std::string>> sources;
    for (const auto& [node, binding] : workload.bindings) {
      std::string resource = above(index, node, high_);
      if (binding.planned_template->requests.contains(resource) &&
          evictor.may_leave(workload, node)) {
        sources[index.model.node(node).name] = {node, std::move(resource)};
      }
    }
    if (sources.empty()) return false;
    const Layout layout{index.model, workload};
    const std::vector<NodeId> targets = targets_for(index, layout, underused, evictor);
    for (const auto& [name, source] : sources) {
      const std::string reason = fmt::format("{} is above its target for {}", name, source.second);
      for (const NodeId target : targets) {
        if (evictor.move(layout, source.first, target, reason)) return true;
      }
    }
    return false;
  }

  Levels low_;
  Levels high_;
};

}  // namespace

Plugin low_node_utilization(const PluginArguments& arguments) {
  Levels low = parse_levels(arguments.thresholds());
  Levels high = parse_levels(arguments.target_thresholds());
  const auto name = &Levels::value_type::first;
  if (low.empty() || !std::ranges::equal(low, high, {}, name, name)) {
    throw bad_input(
        "give thresholds and targetThresholds for the same resources, such as {{cpu: 20}}");
  }
  for (const auto& [resource, level] : low) {
    if (level.of(1_GiB) > high.at(resource).of(1_GiB)) {
      throw bad_input("the {} threshold is above its targetThreshold; swap them", resource);
    }
  }
  return LowNodeUtilization{std::move(low), std::move(high)};
}

}  // namespace allot::cluster
