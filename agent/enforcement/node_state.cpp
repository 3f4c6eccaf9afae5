#include "agent/enforcement/node_state.h"

namespace allot::agent {

void NodeState::set_prerequisite(const Settings& settings, std::optional<ConditionReason> unmet) {
  const bool is_kubelets = unmet && unmet->reason == reasons::kKubeletRunning;
  slice = is_kubelets ? "/kubepods.slice" : systemd::slice_cgroup(settings.workload_slice.value);
  governs = !unmet && settings.enforce.value.contains("pods");
  unmet_prerequisite = std::move(unmet);
}

void NodeState::update_breakdown(const Settings& settings) {
  const Breakdown before = std::exchange(breakdown, divide_capacity(settings.policy, capacity));
  if (before.allocatable() == breakdown.allocatable()) return;
  enforcement.problem = {reasons::kApplying, "waiting for systemd"};
}

bool NodeState::is_shrinking_memory() const {
  const Amount allocatable = breakdown.shares.at(kMemory).allocatable.value;
  return enforcement.plan.eviction_limit() > std::max(allocatable, kLeastMemory);
}

NodeOffer NodeState::offer(const Settings& settings) const {
  NodeOffer offer{breakdown.allocatable(), settings.workload_slice.value};
  offer.charges_hugepages = !capacity.charged_hugepages.is_zero();
  if (not_ready) offer.not_ready = not_ready->message;
  if (governs) return offer;
  offer.only_reports = unmet_prerequisite ? unmet_prerequisite->message
                                          : "enforceNodeAllocatable does not list pods";
  return offer;
}

}  // namespace allot::agent
