#include "agent/status/status_builder.h"

#include "agent/status/node_status.h"

namespace allot::agent {

void StatusBuilder::sample_usage() {
  const NodeState& state = parts_.state;
  const Instant now = parts_.clock.now();
  usage_ = meter_.sample(parts_.machine, state.slice, state.capacity,
                         parts_.eviction.policy().sample(), now);
  idle_.observe(usage_.machine, now);
}

void StatusBuilder::record_history(Duration longest) {
  const Instant now = parts_.clock.now();
  const Duration span = std::min(now - std::exchange(recorded_at_, now), longest);
  history_.record(system_usage(usage_, parts_.state.breakdown.capacity()), span,
                  parts_.clock.wall_time());
}

std::optional<ConditionReason> StatusBuilder::settings_problem() const {
  if (const auto& refused = parts_.config.reload_problem()) {
    return {{reasons::kRefused, *refused + "; the last good settings stay"}};
  }
  if (const std::string& refused = parts_.hub_client.settings_refusal(); !refused.empty()) {
    return {{reasons::kRefused, refused + "; the hub's last good settings stay"}};
  }
  if (const auto& excess = parts_.state.breakdown.excess_settings; !excess.empty()) {
    return {{reasons::kCapacityFell, "allocatable is clamped: " + excess[0].message}};
  }
  const auto& source = parts_.config.source_problem();
  return source && source->reason == reasons::kRefused ? source : std::nullopt;
}

ConditionInputs StatusBuilder::condition_inputs(const std::vector<Workload>& workloads,
                                                LinkProblems links) const {
  const NodeState& state = parts_.state;
  if (!parts_.config.settings().allocatable_from.empty())
    links[kSourceFollowed] = parts_.config.source_problem();
  if (parts_.hub_client.has_hub()) links[kHubConnected] = parts_.hub_client.problem();
  // An agent that has stopped, or cannot read the machine, does not know what the kernel holds.
  const bool is_unknown = state.not_ready && !state.enforcement.problem;
  ConditionInputs inputs{
      state.not_ready,          is_unknown ? state.not_ready : state.enforcement.problem,
      settings_problem(),       parts_.eviction.pressures(),
      std::move(links),         state.breakdown.allocatable(),
      total_requests(workloads)};
  const EvictionPolicy& policy = parts_.eviction.policy();
  const Sample& sample = policy.sample();
  if (sample.system && sample.slice)
    inputs.reservation = {policy.rules().reserved_memory, sample.system->outside};
  if (!state.governs) return inputs;
  inputs.evicts = true;
  inputs.eviction_problem = state.not_ready && state.not_ready->reason == reasons::kAgentStopped
                                ? state.not_ready
                                : parts_.eviction.problem();
  inputs.needed = {{kPid, sample.slice_tasks.value_or(Amount{})}, {kStorage, sample.scratch}};
  if (state.is_shrinking_memory())
    inputs.needed[kMemory] = std::max(policy.sampled_memory_peak(), sample.slice_memory());
  return inputs;
}

api::NodeStatus StatusBuilder::build(const api::NodeStatus& before, LinkProblems reporters) {
  const NodeState& state = parts_.state;
  const Settings& settings = parts_.config.settings();
  const EvictionPolicy& policy = parts_.eviction.policy();
  const std::vector<Workload> workloads = parts_.allocations.with_unitless(policy.workloads());
  Resources usage = usage_.workloads;
  if (policy.sample().slice) usage[kMemory] = policy.sample().slice_memory();
  if (policy.sample().slice_tasks) usage[kPid] = *policy.sample().slice_tasks;
  if (state.governs) usage[kStorage] = policy.sample().scratch;

  api::NodeStatus status;
  describe_breakdown(settings, state.capacity, state.breakdown, status);
  if (state.warning) status.add_warnings(*state.warning);
  if (const Availability seen = parts_.eviction.for_admission(); !seen.unowned_memory.is_zero())
    status.add_warnings(describe_unowned(seen.unowned_memory, seen.unowned_holder));
  describe_limits(state.enforcement.in_kernel, status);
  describe_workloads(workloads, usage, status);
  describe_conditions(condition_inputs(workloads, std::move(reporters)), before,
                      parts_.clock.wall_time(), status);
  // A stopped or failing agent cannot lower its idle offer later, so it offers nothing.
  const Resources most_idle = state.not_ready ? Resources{} : state.breakdown.allocatable();
  *status.mutable_idle() = api::to_quantities(
      idle_.offer(state.breakdown.capacity(), most_idle, settings.idle_margin_percent));
  return status;
}

}  // namespace allot::agent
