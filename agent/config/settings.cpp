#include "agent/config/settings.h"

#include "agent/config/keys.h"
#include "lib/errors/error.h"
#include "resources/presets.h"

namespace allot::agent {
namespace {

void check_reserved_cgroup(const Settings& settings, const std::string& value,
                           const Sourced<std::string>& cgroup, std::string_view key) {
  const auto& [enforced, source, kind] = settings.enforce;
  const std::size_t named = enforced.count(value) + enforced.count(value + "-compressible");
  if (named == 2) {
    throw bad_input("{}: {} and {}-compressible exclude each other; keep one", source, value,
                    value);
  }
  if (named == 1 && cgroup.value.empty()) {
    throw bad_input("{}: enforcing {} needs {}; set it, say to /system.slice", source, value, key);
  }
}

void check(const Settings& settings) {
  for (const auto& [signal, threshold] : settings.eviction.soft) {
    if (!threshold.value.is_off() && !settings.eviction.soft_grace.contains(signal)) {
      throw bad_input(
          "{}: the soft threshold {} needs a grace period; add {}: 1m under "
          "evictionSoftGracePeriod",
          threshold.source, signal, signal);
    }
  }
  if (settings.kubernetes.owns_node && settings.kubernetes.kubeconfig.empty()) {
    throw bad_input("kubeOwnNode needs a kubeconfig; add --kubeconfig FILE");
  }
  if (!settings.join_token_file.empty() && settings.hubs.empty()) {
    throw bad_input("joinTokenFile needs a hub; add --hub HOST:PORT");
  }
  check_reserved_cgroup(settings, "system-reserved", settings.system_reserved_cgroup,
                        "systemReservedCgroup");
  check_reserved_cgroup(settings, "kube-reserved", settings.kube_reserved_cgroup,
                        "kubeReservedCgroup");
}

}  // namespace

Settings build_settings(const Assignments& assignments) {
  Settings settings;
  Policy& policy = settings.policy;
  for (const Assignment& assignment : assignments) {
    if (assignment.key == kKubeletRead) {
      settings.reads_kubelet = true;
      if (!policy.preset) policy.preset = {"none", "default with a KubeletConfiguration"};
      if (!policy.max_pods) policy.max_pods = {kDefaultMaxPods, "kubelet's default"};
    } else if (assignment.key == kKubeletThresholds) {
      policy.default_thresholds_dropped_by = assignment.source;
    } else {
      at_place(assignment.source, [&] { find_key(assignment.key).apply(assignment, settings); });
    }
  }
  check(settings);
  return settings;
}

Capacity adjust_capacity(Capacity capacity, const Settings& settings) {
  const Policy& policy = settings.policy;
  if (!settings.counts_storage) capacity.resources.erase(kStorage);
  if (policy.max_pods) capacity.resources[kPods] = *policy.max_pods;
  if (const auto cpu = capacity.resources.find(kCpu);
      cpu != capacity.resources.end() && !policy.pods_per_core.is_zero()) {
    const Amount by_cores =
        policy.pods_per_core.scaled(cpu->second.value.rounded_up_to(1_cpus).count(), 1000);
    if (!policy.max_pods || by_cores < policy.max_pods->value) {
      capacity.resources[kPods] = {by_cores, "podsPerCore"};
    }
  }
  return capacity;
}

}  // namespace allot::agent
