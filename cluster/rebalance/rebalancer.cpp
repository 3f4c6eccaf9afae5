#include "cluster/rebalance/rebalancer.h"

#include "cluster/scheduler/dispatch.h"

namespace allot::cluster {
namespace {

constexpr Count kDefaultPerNode = 10;
constexpr Count kDefaultPerWorkload = 10;
constexpr Count kDefaultTotal = 100;

// What the profiles of all policies share.
struct Cycle {
  Planner& planner;
  LoadIndex index;
  WallTime now;
  api::MoveList moves{};
  std::vector<std::function<void()>> undos{};
  // Each workload's ready replicas when the cycle began. It is empty for a workload that is rolling
  // or failing, which is then not moved.
  std::unordered_map<const Placement*, std::optional<Count>> ready{};
};

std::optional<Count> ready_replicas(const Model& model, const Placement& workload) {
  Count ready = 0;
  for (const auto& [node, binding] : workload.bindings) {
    if (is_rolling(binding) || binding.observed.failing) return std::nullopt;
    ready += available(model.node(node), binding);
  }
  return ready;
}

// Holds one policy's caps, and applies the profile whose turn it is.
class PolicyEvictor final : public Evictor {
 public:
  PolicyEvictor(Cycle& cycle, const api::RebalancePolicy::Caps& caps)
      : cycle_(cycle),
        model_(cycle.planner.model()),
        per_node_(caps.has_per_node() ? caps.per_node() : kDefaultPerNode),
        per_workload_(caps.has_per_workload() ? caps.per_workload() : kDefaultPerWorkload),
        left_(caps.has_total() ? caps.total() : kDefaultTotal),
        by_node_(model_.node_slots()),
        excluded_(model_.node_slots(), per_node_ == 0) {}

  void run(const Rebalancer::Profile& profile) {
    profile_ = &profile;
    for (const auto& plugin : profile.plugins) {
      if (left_ > 0) plugin(cycle_.index, *this);
    }
  }

  bool may_move(const Placement& workload) const override {
    const auto moved = by_workload_.find(&workload);
    const auto& threshold = profile_->priority_threshold;
    return left_ > 0 && (moved == by_workload_.end() ? 0 : moved->second) < per_workload_ &&
           cycle_.ready.at(&workload) >= profile_->min_replicas &&
           (!threshold || workload.spec.priority() < *threshold) &&
           (profile_->selector.empty() ||
            api::matches(profile_->selector, api::sorted(workload.spec.labels())));
  }

  bool may_leave(const Placement& workload, NodeId node) const override {
    const Binding& binding = workload.bindings.at(node);
    return binding.planned > 0 && !binding.awaited && model_.node(node).online &&
           !excluded_[node] &&
           (profile_->min_age == Duration{} || cycle_.now - binding.since >= profile_->min_age);
  }

  const std::vector<bool>& excluded_nodes() const override { return excluded_; }

  bool move(const Layout& layout, NodeId from, NodeId to, const std::string& reason) override {
    const Placement& workload = layout.placement;
    const Effect effect = effect_of_move(layout, from, to);
    if (effect == Effect::kWorse || !may_move(workload) || !may_leave(workload, from) ||
        excluded_[to]) {
      return false;
    }
    const auto there = workload.bindings.find(to);
    const Template& coming = layout.template_in(layout.group_of(to));
    if ((there != workload.bindings.end() && there->second.leaving) ||
        layout.room_on(to, coming) == 0 ||
        (effect == Effect::kSame && !cycle_.index.evens_load(layout, from, to))) {
      return false;
    }
    auto undo = cycle_.planner.move(workload.name(), from, to, profile_->min_replicas, cycle_.now);
    if (!undo) return false;
    cycle_.undos.push_back(std::move(*undo));
    cycle_.index.note_move(*workload.bindings.at(from).planned_template, from, coming, to);
    --left_;
    ++by_workload_[&workload];
    for (const NodeId node : {from, to}) excluded_[node] = ++by_node_[node] >= per_node_;
    api::Move& item = *cycle_.moves.add_items();
    item.set_workload(workload.name());
    item.set_from(model_.node(from).name);
    item.set_to(model_.node(to).name);
    item.set_reason(profile_->name + ": " + reason);
    return true;
  }

 private:
  Cycle& cycle_;
  const Model& model_;
  const Rebalancer::Profile* profile_ = nullptr;
  Count per_node_;
  Count per_workload_;
  Count left_;
  std::vector<Count> by_node_;
  std::vector<bool> excluded_;
  std::unordered_map<const Placement*, Count> by_workload_;
};

}  // namespace

Rebalancer::Rebalancer(api::RebalancePolicy policy) : policy_(std::move(policy)) {
  for (const auto& wanted : policy_.profiles()) {
    const auto& evictor = wanted.evictor();
    Profile& profile = profiles_.emplace_back();
    profile.name = wanted.name();
    profile.selector = api::sorted(evictor.selector());
    if (evictor.has_priority_threshold()) profile.priority_threshold = evictor.priority_threshold();
    profile.min_age = evictor.min_age().empty() ? Duration{} : parse_duration(evictor.min_age());
    profile.min_replicas = evictor.min_replicas();
    for (const auto& plugin : wanted.plugins()) profile.plugins.push_back(make_plugin(plugin));
  }
}

Rebalancer Rebalancer::by_default() {
  api::RebalancePolicy policy;
  auto& profile = *policy.add_profiles();
  profile.set_name("default");
  profile.add_plugins()->set_name("RestoreDistribution");
  return Rebalancer{std::move(policy)};
}

api::MoveList rebalance(Planner& planner, std::span<const Rebalancer* const> policies, Run run,
                        WallTime now) {
  Cycle cycle{planner, LoadIndex{planner.model()}, now};
  for (const Placement* workload : cycle.index.workloads()) {
    cycle.ready[workload] = ready_replicas(planner.model(), *workload);
  }
  for (const Rebalancer* policy : policies) {
    PolicyEvictor evictor{cycle, policy->policy().max_moves()};
    for (const Rebalancer::Profile& profile : policy->profiles()) evictor.run(profile);
  }
  while (run == Run::kDry && !cycle.undos.empty()) {
    cycle.undos.back()();
    cycle.undos.pop_back();
  }
  return std::move(cycle.moves);
}

}  // namespace allot::cluster
