#include "agent/capacity/capacity_provider.h"
#include "agent/config/files_and_flags.h"
#include "agent/config/keys.h"
#include "agent/enforcement/plan.h"
#include "agent/offline/kubelet_drop_in.h"
#include "agent/offline/offline.h"
#include "agent/status/conditions.h"
#include "agent/status/node_status.h"
#include "lib/errors/error.h"

namespace allot::agent {
namespace {

constexpr int kMostCpus = 8192;

Capacity described_capacity(const Resources& described, const Settings& settings) {
  if (described.empty()) throw bad_input("--capacity is empty; write it like cpu=16,memory=32Gi");
  Capacity capacity;
  for (const auto& [name, amount] : described) capacity.resources[name] = {amount, "--capacity"};
  // reservedSystemCPUs names CPUs by number, so the described machine needs numbered CPUs.
  const Amount cpu =
      settings.policy.reserved_cpus.value.empty() ? Amount{} : amount_of(described, kCpu);
  for (int number = 0; number < kMostCpus && cpu_amount(capacity.cpus) < cpu; ++number) {
    capacity.cpus.insert(number);
  }
  const auto named_pods = capacity.resources.extract(kPods);
  capacity = adjust_capacity(std::move(capacity), settings);
  capacity.resources.erase(kPods);
  if (named_pods) capacity.resources[kPods] = named_pods.mapped();
  return capacity;
}

struct Explanation {
  Explanation(const Arguments& arguments, const std::optional<Resources>& described) {
    const api::AgentPaths paths = api::read_agent_paths(arguments);
    settings = build_settings(
        read_files_and_flags(arguments, described ? DefaultFiles::kSkip : DefaultFiles::kRead));
    capacity = described ? described_capacity(*described, settings) : read_this_machine(paths);
    breakdown = divide_capacity(settings.policy, capacity);
    if (!breakdown.excess_settings.empty())
      throw bad_input("{}", breakdown.excess_settings[0].message);
  }

  // It shows what the agent would find, which runs as root and outside the caller's cgroup.
  Capacity read_this_machine(const api::AgentPaths& paths) {
    const Host host{cgroups::Machine{paths.root}, true};
    PropertyCheckpoint checkpoint{host.machine, paths.root + paths.run_dir};
    CapacityProvider provider{host, paths, checkpoint};
    Prerequisites{host}.check_slice(settings, monotonic_now());
    if (host.machine.has_unified_cgroups()) weight = cpu_weight(checkpoint.inspect(kSystemCgroup));
    warning = provider.warning();
    return provider.read(settings, monotonic_now());
  }

  Settings settings;
  Capacity capacity;
  Breakdown breakdown;
  Amount weight{100};  // system.slice's CPU weight
  std::optional<std::string> warning;
};

}  // namespace

std::vector<Flag> explain_flags() { return settings_flags(); }

api::NodeStatus explain(const Arguments& arguments, const std::optional<Resources>& described) {
  const auto [settings, capacity, breakdown, weight, warning] = Explanation{arguments, described};
  api::NodeStatus status;
  describe_breakdown(settings, capacity, breakdown, status);
  describe_limits(goal_limits(settings, breakdown, weight), status);
  if (warning) status.add_warnings(*warning);
  describe_conditions(
      {.not_enforced = {{reasons::kExplained, "this only describes; see 'allot status'"}}}, {}, {},
      status);
  for (api::Condition& condition : *status.mutable_conditions())
    condition.clear_last_transition_time();
  return status;
}

std::string explain_for_kubelet(const Arguments& arguments,
                                const std::optional<Resources>& described) {
  const Explanation explanation{arguments, described};
  return kubelet_drop_in(explanation.settings, explanation.breakdown);
}

api::Labels parse_node_labels(const std::string& text, const std::string& flag) {
  return build_settings(assignments_from_text(find_key("nodeLabels"), text, flag)).node_labels;
}

}  // namespace allot::agent
