#include "agent/config/keys.h"

#include <array>

#include "api/values.h"
#include "lib/errors/error.h"
#include "lib/text/lookup.h"
#include "lib/text/strings.h"
#include "resources/presets.h"

namespace allot::agent {
namespace {

using In = const Assignment&;

// Sets one entry of a map, or removes it if the assignment has no text.
template <typename Map, typename Parse>
void set_entry(Map& map, const std::string& name, In in, const Parse& parse) {
  if (in.text) {
    map.insert_or_assign(name, parse(*in.text));
  } else {
    map.erase(name);
  }
}

void set_resource(SourcedResources& resources, In in) {
  const std::string name = parse_resource_name(in.item);
  set_entry(resources, name, in, [&](const std::string& text) {
    return Sourced<Amount>{parse_amount(name, text), in.source, in.kind};
  });
}

void set_reservation(SourcedResources& resources, In in) {
  const std::string name = parse_resource_name(in.item);
  if (is_hugepages(name) || is_extended(name) || name == kPods) {
    throw bad_input(
        "{} cannot be reserved; reserve cpu, memory, ephemeral-storage or pid, or "
        "set it under allocatable",
        name);
  }
  set_resource(resources, in);
}

void set_threshold(Thresholds& thresholds, In in) {
  const std::string signal = parse_signal_name(in.item);
  set_entry(thresholds, signal, in, [&](const std::string& text) {
    return Sourced<Threshold>{Threshold::parse(signal, text), in.source};
  });
}

std::string text(In in) { return in.text.value_or(""); }

void set_reserved(In in, Settings& out) { set_reservation(out.policy.reserved, in); }

constexpr auto kKeys = std::to_array<Key>({
    {"systemReserved", "system-reserved", ValueSyntax::kMap, "cpu=500m,memory=1Gi",
     "set aside for the operating system",
     [](In in, Settings& out) { set_reservation(out.policy.system_reserved, in); }},
    {"reserved", "reserved", ValueSyntax::kMap, "cpu=100m,memory=256Mi",
     "set aside for agents and runtimes", set_reserved},
    {"kubeReserved", "kube-reserved", ValueSyntax::kMap, "cpu=100m,memory=256Mi",
     "the same as --reserved", set_reserved, "reserved"},
    {"allocatable", "allocatable", ValueSyntax::kMap, "cpu=2,memory=4Gi",
     "the final figure, in place of the calculation",
     [](In in, Settings& out) { set_resource(out.policy.allocatable, in); }},
    {"preset", "preset", ValueSyntax::kScalar, "general", "general, none, gke, eks, aks or openshift",
     [](In in, Settings& out) {
       out.policy.preset = {std::string(find_preset(text(in)).name), in.source};
     }},
    {"maxPods", "max-pods", ValueSyntax::kScalar, "110",
     "the most workloads; also sizes the eks and aks presets",
     [](In in, Settings& out) {
       // kubelet takes 0 for its default.
       const Amount pods = parse_amount(kPods, text(in));
       out.policy.max_pods = {pods.is_zero() ? kDefaultMaxPods : pods, in.source};
     }},
    {"podsPerCore", "pods-per-core", ValueSyntax::kScalar, "10", "lowers --max-pods on a small machine",
     [](In in, Settings& out) { out.policy.pods_per_core = parse_amount(kPods, text(in)); }},
    {"reservedSystemCPUs", "reserved-cpus", ValueSyntax::kList, "0-1",
     "CPUs that workloads never run on",
     [](In in, Settings& out) { out.policy.reserved_cpus = {parse_cpu_set(text(in)), in.source}; }},
    {"subtractKernelUsage", "subtract-kernel-usage", ValueSyntax::kSwitch, "true",
     "take the kernel's own memory off allocatable",
     [](In in, Settings& out) { out.policy.subtract_kernel_usage = api::parse_switch(text(in)); }},
    {"localStorageCapacityIsolation", "local-storage-capacity-isolation", ValueSyntax::kSwitch, "false",
     "false leaves ephemeral-storage out",
     [](In in, Settings& out) { out.counts_storage = api::parse_switch(text(in)); }},
    {"evictionHard", "eviction-hard", ValueSyntax::kThresholds, "memory.available<100Mi",
     "thresholds that evict at once",
     [](In in, Settings& out) { set_threshold(out.policy.eviction_hard, in); }},
    {"evictionSoft", "eviction-soft", ValueSyntax::kThresholds, "memory.available<500Mi",
     "thresholds that evict after a grace period",
     [](In in, Settings& out) { set_threshold(out.eviction.soft, in); }},
    {"evictionSoftGracePeriod", "eviction-soft-grace-period", ValueSyntax::kMap, "memory.available=1m",
     "how long a soft threshold must hold",
     [](In in, Settings& out) {
       set_entry(out.eviction.soft_grace, parse_signal_name(in.item), in, parse_duration);
     }},
    {"evictionMinimumReclaim", "eviction-minimum-reclaim", ValueSyntax::kMap, "memory.available=200Mi",
     "how far past a threshold eviction goes on",
     [](In in, Settings& out) { set_threshold(out.eviction.minimum_reclaim, in); }},
    {"evictionMaxPodGracePeriod", "eviction-max-pod-grace-period", ValueSyntax::kScalar, "30",
     "seconds from SIGTERM to SIGKILL in a soft eviction",
     [](In in, Settings& out) { out.eviction.stop_grace = api::parse_stop_grace(text(in)); }},
    {"evictionPressureTransitionPeriod", "eviction-pressure-transition-period", ValueSyntax::kScalar,
     "5m", "how long a pressure condition outlasts its cause",
     [](In in, Settings& out) { out.eviction.transition = parse_duration(text(in)); }},
    {"evictionStallThreshold", "eviction-stall-threshold", ValueSyntax::kScalar, "40%",
     "the share of time stalled on memory that counts as thrashing; 0% is off",
     [](In in, Settings& out) { out.eviction.stall_percent = parse_percentage(text(in)); }},
    {"evictionStallPeriod", "eviction-stall-period", ValueSyntax::kScalar, "15s",
     "how long thrashing must last",
     [](In in, Settings& out) { out.eviction.stall_period = parse_duration(text(in)); }},
    {"evictionDryRun", "eviction-dry-run", ValueSyntax::kSwitch, "true",
     "report who would be evicted, and kill nobody",
     [](In in, Settings& out) { out.eviction.dry_run = api::parse_switch(text(in)); }},
    {"enforceNodeAllocatable", "enforce-node-allocatable", ValueSyntax::kList, "pods",
     "pods, system-reserved, kube-reserved, or none to only report",
     [](In in, Settings& out) { out.enforce = {api::parse_enforcement(text(in)), in.source}; }},
    {"systemReservedCgroup", "system-reserved-cgroup", ValueSyntax::kScalar, "/system.slice",
     "what system-reserved is enforced on",
     [](In in, Settings& out) {
       out.system_reserved_cgroup = {api::parse_unit_cgroup(text(in)), in.source};
     }},
    {"kubeReservedCgroup", "kube-reserved-cgroup", ValueSyntax::kScalar, "/runtime.slice",
     "what kube-reserved is enforced on",
     [](In in, Settings& out) {
       out.kube_reserved_cgroup = {api::parse_unit_cgroup(text(in)), in.source};
     }},
    {"workloadSlice", "workload-slice", ValueSyntax::kScalar, "allot.slice",
     "the slice that holds the workloads",
     [](In in, Settings& out) {
       out.workload_slice = {api::parse_workload_slice(text(in)), in.source};
     }},
    {"workloadSwap", "workload-swap", ValueSyntax::kScalar, "1Gi",
     "swap that workloads may use, or unlimited",
     [](In in, Settings& out) {
       out.workload_swap =
           text(in) == "unlimited" ? Amount::unlimited() : parse_amount(kMemory, text(in));
     }},
    {"nodeName", "node-name", ValueSyntax::kScalar, "n1", "the name to report, by default the host's",
     [](In in, Settings& out) { out.node_name = api::parse_node_name(text(in)); }},
    {"nodeLabels", "node-labels", ValueSyntax::kMap, "zone=a,size=large", "labels to report",
     [](In in, Settings& out) {
       set_entry(out.node_labels, api::parse_label_name(in.item), in, api::parse_label_value);
     }},
    {"hub", "hub", ValueSyntax::kList, "HOST:PORT", "the hub to report to; several that share one etcd",
     [](In in, Settings& out) { out.hubs = api::parse_hosts(text(in)); }},
    {"joinTokenFile", "join-token-file", ValueSyntax::kScalar, "FILE",
     "the token with which to join that hub",
     [](In in, Settings& out) { out.join_token_file = api::parse_path(text(in)); }},
    {"replicaUsers", "replica-users", ValueSyntax::kList, "www-data",
     "as whom the hub's replicas may run, beside a throwaway user",
     [](In in, Settings& out) {
       const std::string users = text(in);
       out.replica_users.clear();
       for (const auto user : split(users, ","))
         out.replica_users.insert(api::parse_user_name(user));
     }},
    {"allocatableFrom", "allocatable-from", ValueSyntax::kScalar, "FILE|URL",
     "follow the figure in a file, or at a Mesos agent's /state",
     [](In in, Settings& out) { out.allocatable_from = api::parse_file_or_url(text(in)); }},
    {"idleMargin", "idle-margin", ValueSyntax::kScalar, "10%",
     "the share of capacity never offered as idle room",
     [](In in, Settings& out) { out.idle_margin_percent = parse_percentage(text(in)); }},
    {"kubeconfig", "kubeconfig", ValueSyntax::kScalar, "FILE", "report to this Kubernetes API server",
     [](In in, Settings& out) { out.kubernetes.kubeconfig = api::parse_path(text(in)); }},
    {"kubeOwnNode", "kube-own-node", ValueSyntax::kSwitch, "true",
     "create and own the Node, where no kubelet does",
     [](In in, Settings& out) { out.kubernetes.owns_node = api::parse_switch(text(in)); }},
    {"kubeResourcePrefix", "kube-resource-prefix", ValueSyntax::kScalar, "allot.local",
     "the domain of the extended resources on the Node",
     [](In in, Settings& out) { out.kubernetes.prefix = api::parse_resource_prefix(text(in)); }},
    {"metricsAddress", "metrics-address", ValueSyntax::kScalar, "127.0.0.1:9810",
     "serve Prometheus metrics here",
     [](In in, Settings& out) { out.metrics_address = {api::parse_address(text(in)), in.source}; }},
    {"metricsTextfile", "metrics-textfile", ValueSyntax::kScalar, "FILE.prom",
     "keep the metrics in a file for node_exporter",
     [](In in, Settings& out) { out.metrics_textfile = api::parse_path(text(in)); }},
});

}  // namespace

std::span<const Key> all_keys() { return kKeys; }

const Key& find_key(std::string_view name) { return find_by_name(kKeys, "key", name); }

Assignments assignments_from_text(const Key& key, std::string_view text,
                                  const std::string& source) {
  const std::string name{key.name};
  if (key.syntax != ValueSyntax::kMap && key.syntax != ValueSyntax::kThresholds) {
    return {{name, "", std::string(trim(text)), source}};
  }
  Assignments assignments;
  std::set<std::string_view> seen;
  for (const std::string_view item : split(text, ",")) {
    const auto pair = cut(item, key.syntax == ValueSyntax::kMap ? '=' : '<');
    if (!pair) {
      throw bad_input("{}: cannot read {}; write it like '{}'", source, quote(item), key.example);
    }
    if (!seen.insert(pair->first).second) {
      throw bad_input("{}: {} is given twice; keep one", source, quote(pair->first));
    }
    assignments.push_back({name, std::string(pair->first), std::string(pair->second), source});
  }
  return assignments;
}

}  // namespace allot::agent
