#include "cluster/scheduler/dispatch.h"

namespace allot::cluster {
namespace {

// Whether the node has refused or evicted some of what it was sent.
bool is_stuck(const Binding& binding) {
  return binding.is_acknowledged() && binding.observed.accepted < binding.sent;
}

// One pass over a workload's bindings.
class Dispatcher {
 public:
  Dispatcher(Model& model, Placement& placement) : model_(model), placement_(placement) {}

  // Returns whether another pass is needed: sending one binding may have unblocked another.
  bool run() {
    std::vector<NodeId> growing;
    std::vector<NodeId> waiting;
    for (const auto& [node, binding] : placement_.bindings) {
      clear_move_flags(node, binding);
      ready_ += ready_on(node);
      awaits_ |= binding.awaited;
      if (binding.is_sent()) continue;
      (binding.is_outdated() || binding.leaving ? waiting : growing).push_back(node);
    }
    for (const NodeId node : growing) {
      // An offline node gets no higher count until it is back. Its planned count may be only part
      // of what the edit asks for, since it takes no new replicas while offline.
      if (model_.node(node).online || at(node).planned < at(node).sent) send(node, at(node).step);
    }

    std::ranges::sort(
        waiting, {}, [&](NodeId node) -> const auto& { return model_.node(node).name; });
    std::erase_if(waiting, [&](NodeId node) { return !may_leave(node); });
    std::erase_if(waiting, [&](NodeId node) {
      if (at(node).is_outdated()) return false;
      if (may_leave(node)) send(node, at(node).step);
      return true;
    });
    if (!waiting.empty()) roll(waiting);

    placement_.is_converged = std::ranges::all_of(placement_.bindings, [](const auto& entry) {
      return entry.second.is_sent() && !entry.second.awaited;
    });
    if (placement_.is_converged) placement_.roll_base = placement_.ready_floor = 0;
    return has_sent_ && !placement_.is_converged;
  }

 private:
  const Binding& at(NodeId node) const { return placement_.bindings.at(node); }
  Count ready_on(NodeId node) const { return available(model_.node(node), at(node)); }
  Count surplus_on(NodeId node) const {
    return std::max<Count>(ready_on(node) - at(node).planned, 0);
  }

  // Clears `leaving` where the move was cancelled, and `awaited` where the replacements are ready.
  void clear_move_flags(NodeId node, const Binding& binding) {
    const bool stays = binding.leaving && binding.planned >= binding.sent;
    const bool is_ready = binding.awaited && ready_on(node) >= binding.planned;
    if (!stays && !is_ready) return;
    model_.change(placement_, node, [&](Binding& one) {
      one.leaving &= !stays;
      one.awaited &= !is_ready;
    });
  }

  // False while the node is the source of a move and its surplus replicas are still needed.
  bool may_leave(NodeId node) const {
    const Binding& binding = at(node);
    const Node& where = model_.node(node);
    // Assume that an offline node still runs what it was sent. Every node is offline to a hub that
    // has just started.
    const Count running =
        where.online ? std::max(binding.observed.accepted, binding.observed.ready) : binding.sent;
    if (!binding.leaving || running <= binding.planned) return true;
    if (placement_.lacks_room_to_roll() && !where.draining) return false;
    if (where.online && surplus_on(node) == 0) return true;
    return !awaits_ &&
           ready_ - surplus_on(node) >= std::min(placement_.ready_floor, placement_.placed);
  }

  void send(NodeId node, Count step) {
    has_sent_ = true;
    ready_ -= surplus_on(node);
    model_.change(placement_, node, [&](Binding& binding) {
      binding.sent_template = binding.planned_template;
      binding.sent = binding.planned;
      binding.step = step;
      binding.generation = placement_.rules.spec.generation();
      binding.leaving = false;
    });
  }

  // The node's available replicas less those that it should have, which are the ones both planned
  // and sent. It is negative when some are unready.
  Count balance_on(NodeId node) const {
    return ready_on(node) - std::min(at(node).sent, at(node).planned);
  }

  // How many more replicas the workload may have unready.
  Count slack(Count most_unready) const {
    Count balance = 0;
    Count unsent = 0;
    Count surplus = 0;
    for (const auto& [node, binding] : placement_.bindings) {
      balance += balance_on(node);
      unsent += std::max<Count>(binding.planned - binding.sent, 0);
      surplus += surplus_on(node);
    }
    // Surplus replicas add no slack while they stand in for replicas that have not been sent yet.
    return most_unready + balance - std::min(unsent, surplus);
  }

  // Sends the new template to as many of the nodes as maxUnavailable allows.
  void roll(const std::vector<NodeId>& outdated) {
    const Count most_unready = placement_.rules.max_unavailable(placement_.placed);
    const bool halted = failing_node(model_, placement_).has_value();
    Count left = slack(most_unready);
    for (const NodeId node : outdated) {
      const Count planned = at(node).planned;
      const Node& where = model_.node(node);
      const Count widest = std::min(planned, most_unready);
      if (placement_.lacks_room_to_roll() && !where.draining) continue;
      // Skip an offline node. It would start to roll whenever it came back, perhaps while others
      // use up maxUnavailable.
      if (!where.online) continue;
      if (ready_on(node) == 0) {
        send(node, widest);
        continue;
      }
      // Replicas that the node refused will never be ready. Replacing them stops nothing, so it is
      // allowed even when there is no slack.
      const Count spare = is_stuck(at(node)) ? std::max<Count>(left, 0) : left;
      const Count step = std::min(widest, spare - balance_on(node));
      if (step < std::min<Count>(planned, 1) || (halted && planned > 0)) continue;
      left -= balance_on(node) + step;
      send(node, step);
    }
  }

  Model& model_;
  Placement& placement_;
  Count ready_ = 0;
  bool awaits_ = false;
  bool has_sent_ = false;
};

}  // namespace

bool is_rolling(const Binding& binding) {
  return binding.sent > 0 && binding.observed.hash != 0 &&
         (binding.observed.hash != binding.sent_template->hash || binding.observed.stale > 0);
}

Count available(const Node& node, const Binding& binding) {
  if (!node.online) return 0;
  const Count kept = is_rolling(binding) ? binding.sent - binding.step : binding.sent;
  return std::clamp<Count>(kept, 0, binding.observed.ready);
}

std::optional<NodeId> failing_node(const Model& model, const Placement& placement) {
  for (const auto& [node, binding] : placement.bindings) {
    if (binding.observed.failing && binding.sent > 0 && model.node(node).online &&
        binding.observed.hash == binding.planned_template->hash) {
      return node;
    }
  }
  return std::nullopt;
}

void dispatch(Model& model, Placement& placement) {
  while (Dispatcher{model, placement}.run()) {
  }
}

}  // namespace allot::cluster
