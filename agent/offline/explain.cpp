#include "agent/capacity/capacity_provider.h"
#include "agent/config/files_and_flags.h"
#include "agent/config/keys.h"
#include "agent/enforcement/plan.h"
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
    allocation = allocate(settings.policy, capacity);
    if (!allocation.excess_settings.empty())
      throw bad_input("{}", allocation.excess_settings[0].message);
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
  Allocation allocation;
  Amount weight{100};  // system.slice's CPU weight
  std::optional<std::string> warning;
};

using Section = std::map<std::string, std::string>;

std::string section_text(std::string_view key, const Section& section) {
  std::string text = section.empty() ? "" : fmt::format("{}:\n", key);
  for (const auto& [name, value] : section) text += fmt::format("  {}: \"{}\"\n", name, value);
  return text;
}

// A KubeletConfiguration under which kubelet reports the same allocatable. It spells out zeros and
// thresholds that are off, since a drop-in is merged over kubelet's main file.
std::string kubelet_drop_in(const Settings& settings, const Allocation& allocation) {
  Section hard{{kMemoryAvailable, "0%"}, {kDiskAvailable, "0%"}, {kInodesFree, "0%"}};
  for (const auto& [signal, threshold] : allocation.eviction_hard)
    hard[signal] = threshold.value.text();
  const Amount pools = hugepage_total(allocation.capacity());

  Section system;
  Section reserved;
  for (const std::string name : {kCpu, kMemory, kStorage, kPid}) {
    const auto found = allocation.shares.find(name);
    if (found == allocation.shares.end()) continue;
    const Share& share = found->second;
    // Deductions for which kubelet has no setting become part of systemReserved.
    Amount rest = share.capacity.value - share.allocatable.value - share.deducted(kReserved) -
                  (name == kMemory ? pools : Amount{});
    const std::string signal = name == kMemory    ? kMemoryAvailable
                               : name == kStorage ? kDiskAvailable
                                                  : "";
    if (const auto threshold = allocation.eviction_hard.find(signal);
        threshold != allocation.eviction_hard.end()) {
      const Amount level = threshold->second.value.of(share.capacity.value);
      if (level > rest) hard[signal] = rest.is_zero() ? "0%" : format_amount(name, rest);
      rest = rest - level;
    }
    system[name] = format_amount(name, rest);
    reserved[name] = format_amount(name, share.deducted(kReserved));
  }

  Section soft;
  Section grace;
  for (const auto& [signal, threshold] : settings.eviction.soft) {
    if (threshold.value.is_off()) continue;
    soft[signal] = threshold.value.text();
    grace[signal] = format_duration(settings.eviction.soft_grace.at(signal));
  }
  std::string text = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" +
                     section_text("systemReserved", system) +
                     section_text("kubeReserved", reserved) + section_text("evictionHard", hard) +
                     section_text("evictionSoft", soft) +
                     section_text("evictionSoftGracePeriod", grace);
  if (const CpuSet& cpus = settings.policy.reserved_cpus.value; !cpus.empty()) {
    text += fmt::format("reservedSystemCPUs: \"{}\"\n", format_cpu_set(cpus));
  }
  if (const auto pods = allocation.shares.find(kPods); pods != allocation.shares.end()) {
    text += fmt::format("maxPods: {}\n", pods->second.allocatable.value.count());
  }
  if (!settings.counts_storage) text += "localStorageCapacityIsolation: false\n";
  return text;
}

}  // namespace

std::vector<Flag> explain_flags() { return settings_flags(); }

api::NodeStatus explain(const Arguments& arguments, const std::optional<Resources>& described) {
  const auto [settings, capacity, allocation, weight, warning] = Explanation{arguments, described};
  api::NodeStatus status;
  describe_allocation(settings, capacity, allocation, status);
  describe_limits(goal_limits(settings, allocation, weight), status);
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
  return kubelet_drop_in(explanation.settings, explanation.allocation);
}

api::Labels parse_node_labels(const std::string& text, const std::string& flag) {
  return build_settings(assignments_from_text(find_key("nodeLabels"), text, flag)).node_labels;
}

}  // namespace allot::agent
