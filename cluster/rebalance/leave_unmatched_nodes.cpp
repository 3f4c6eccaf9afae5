// Moves replicas off nodes that their workload no longer picks, as after `allot label`.

#include "cluster/rebalance/plugin.h"
#include "cluster/scheduler/growth.h"

namespace allot::cluster {
namespace {

bool move_one(const Model& model, const Placement& workload, Evictor& evictor) {
  const Layout layout{model, workload, &evictor.shut_nodes()};
  const auto strays = layout.held().find(Grouping::kNone);
  if (strays == layout.held().end()) return false;
  std::vector<NodeId> sources = strays->second.nodes;
  std::erase_if(sources, [&](NodeId node) { return !evictor.may_leave(workload, node); });
  if (sources.empty()) return false;
  Budget unlimited;
  const Count need = std::clamp<Count>(workload.rules.min_per_group, 1, strays->second.planned);
  const auto targets = choose_additions(layout, need, unlimited, Return::kNotPreferred);
  const NodeId from =
      std::ranges::min(sources, {}, [&](NodeId node) { return model.node(node).hash; });
  return !targets.empty() && evictor.move(layout, from, targets[0], "the node no longer matches");
}

class LeaveUnmatchedNodes final : public Plugin {
 public:
  void run(const Index& index, Evictor& evictor) const override {
    for (const Placement* workload : index.workloads()) {
      while (evictor.may_move(*workload) && move_one(index.model, *workload, evictor)) {
      }
    }
  }
};

}  // namespace

std::unique_ptr<const Plugin> leave_unmatched_nodes(const PluginArguments& /*arguments*/) {
  return std::make_unique<LeaveUnmatchedNodes>();
}

}  // namespace allot::cluster
