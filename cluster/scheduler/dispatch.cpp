#include "cluster/scheduler/dispatch.h"

namespace allot::cluster {
namespace {

bool is_stuck(const Holding& holding) {
  return holding.is_acknowledged() && holding.seen.accepted < holding.sent;
}

class Dispatcher {
 public:
  Dispatcher(Model& model, Placement& placement) : model_(model), placement_(placement) {}

  // Returns whether one that was sent may have cleared the way for one that still waits.
  bool run() {
    std::vector<NodeId> growing;
    std::vector<NodeId> waiting;
    for (const auto& [node, holding] : placement_.holdings) {
      tidy(node, holding);
      ready_ += ready_on(node);
      awaits_ |= holding.awaited;
      if (holding.is_sent()) continue;
      (holding.is_outdated() || holding.leaving ? waiting : growing).push_back(node);
    }
    for (const NodeId node : growing) {
      // A silent node's share may lack what it could not be given, so it waits for its return.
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

    placement_.is_at_rest = std::ranges::all_of(placement_.holdings, [](const auto& entry) {
      return entry.second.is_sent() && !entry.second.awaited;
    });
    if (placement_.is_at_rest) placement_.roll_base = placement_.ready_floor = 0;
    return has_sent_ && !placement_.is_at_rest;
  }

 private:
  const Holding& at(NodeId node) const { return placement_.holdings.at(node); }
  Count ready_on(NodeId node) const { return assured(model_.node(node), at(node)); }
  Count surplus_on(NodeId node) const {
    return std::max<Count>(ready_on(node) - at(node).planned, 0);
  }

  void tidy(NodeId node, const Holding& holding) {
    const bool stays = holding.leaving && holding.planned >= holding.sent;
    const bool has_come = holding.awaited && ready_on(node) >= holding.planned;
    if (!stays && !has_come) return;
    model_.change(placement_, node, [&](Holding& one) {
      one.leaving &= !stays;
      one.awaited &= !has_come;
    });
  }

  bool may_leave(NodeId node) const {
    const Holding& holding = at(node);
    const Node& where = model_.node(node);
    // A silent node, as every one is to a hub that has just started, still runs what it was sent.
    const Count running =
        where.online ? std::max(holding.seen.accepted, holding.seen.ready) : holding.sent;
    if (!holding.leaving || running <= holding.planned) return true;
    if (placement_.lacks_room_to_roll() && !where.draining) return false;
    if (where.online && surplus_on(node) == 0) return true;
    return !awaits_ &&
           ready_ - surplus_on(node) >= std::min(placement_.ready_floor, placement_.placed);
  }

  void send(NodeId node, Count step) {
    has_sent_ = true;
    ready_ -= surplus_on(node);
    model_.change(placement_, node, [&](Holding& holding) {
      holding.sent_template = holding.planned_template;
      holding.sent = holding.planned;
      holding.step = step;
      holding.generation = placement_.rules.spec.generation();
      holding.leaving = false;
    });
  }

  // Ready replicas above, or below, those that are both planned and sent.
  Count balance_on(NodeId node) const {
    return ready_on(node) - std::min(at(node).sent, at(node).planned);
  }

  // How many more may be unready.
  Count slack(Count most_unready) const {
    Count balance = 0;
    Count to_come = 0;
    Count surplus = 0;
    for (const auto& [node, holding] : placement_.holdings) {
      balance += balance_on(node);
      to_come += std::max<Count>(holding.planned - holding.sent, 0);
      surplus += surplus_on(node);
    }
    // A surplus is not spare while it stands in for replicas that are yet to be sent.
    return most_unready + balance - std::min(to_come, surplus);
  }

  void roll(const std::vector<NodeId>& outdated) {
    const Count most_unready = placement_.rules.max_unavailable(placement_.placed);
    const bool halted = failing_node(model_, placement_).has_value();
    Count left = slack(most_unready);
    for (const NodeId node : outdated) {
      const Count planned = at(node).planned;
      const Node& where = model_.node(node);
      const Count widest = std::min(planned, most_unready);
      if (placement_.lacks_room_to_roll() && !where.draining) continue;
      // A silent node would take its turn when it returns, which may be anyone's turn.
      if (!where.online) continue;
      if (ready_on(node) == 0) {
        send(node, widest);
        continue;
      }
      // Waiting for replicas that cannot start would be for ever, and replacing them costs nothing.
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

bool is_rolling(const Holding& holding) {
  return holding.sent > 0 && holding.seen.hash != 0 &&
         (holding.seen.hash != holding.sent_template->hash || holding.seen.stale > 0);
}

Count assured(const Node& node, const Holding& holding) {
  if (!node.online) return 0;
  const Count kept = is_rolling(holding) ? holding.sent - holding.step : holding.sent;
  return std::clamp<Count>(kept, 0, holding.seen.ready);
}

std::optional<NodeId> failing_node(const Model& model, const Placement& placement) {
  for (const auto& [node, holding] : placement.holdings) {
    if (holding.seen.failing && holding.sent > 0 && model.node(node).online &&
        holding.seen.hash == holding.planned_template->hash) {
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
