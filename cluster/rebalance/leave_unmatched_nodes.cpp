// Moves replicas off nodes that their workload no longer picks, as after `allot label`.

#include "cluster/rebalance/plugin.h"
#include "cluster/scheduler/scaling.h"

namespace allot::cluster {
namespace {

bool move_one(const Model& model, const Placement& workload, Evictor& evictor) {
  const Layout layout{model, workload, &evictor.excluded_nodes()};
  const auto unmatched = layout.bound().find(Grouping::kNone);
  if (unmatched == layout.bound().end()) return false;
  std::vector<NodeId> sources = unmatched->second.nodes;
  std::erase_if(sources, [&](NodeId node) { return !evictor.may_leave(workload, node); });
  if (sources.empty()) return false;
  Budget unlimited;
  const Count need = std::clamp<Count>(workload.rules.min_per_group, 1, unmatched->second.planned);
  const auto targets = choose_additions(layout, need, unlimited, PreferSent::kNo);
  const NodeId from =
      std::ranges::min(sources, {}, [&](NodeId node) { return model.node(node).hash; });
  return !targets.empty() && evictor.move(layout, from, targets[0], "the node no longer matches");
}

}  // namespace

Plugin leave_unmatched_nodes(const PluginArguments& /*arguments*/) {
  return [](const LoadIndex& index, Evictor& evictor) {
    evictor.move_all(index,
                     [&](const Placement& one) { return move_one(index.model, one, evictor); });
  };
}

}  // namespace allot::cluster
