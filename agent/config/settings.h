#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/text/duration.h"
#include "resources/breakdown.h"

namespace allot::agent {

inline constexpr const char* kDefaultSlice = "allot.slice";

// One setting from a file, a flag or another source, with its value still as text. Every source
// yields a list of these, and a later assignment overrides an earlier one.
struct Assignment {
  std::string key;
  std::string item;                 // the resource, signal or label, if the key holds a map
  std::optional<std::string> text;  // if absent, the item is removed from the map
  std::string source;               // where it was given, such as "config.yaml:4" or "--reserved"
  SourceKind kind = SourceKind::kOther;
};
using Assignments = std::vector<Assignment>;

// Internal keys that users never write. The first records that a KubeletConfiguration was read. The
// second records that it has an evictionHard, which replaces kubelet's default thresholds.
inline constexpr const char* kKubeletRead = "(KubeletConfiguration)";
inline constexpr const char* kKubeletThresholds = "(KubeletConfiguration's evictionHard)";

struct EvictionSettings {
  Thresholds soft;
  std::map<std::string, Duration> soft_grace;
  Thresholds minimum_reclaim;
  Duration stop_grace{};
  Duration transition = std::chrono::minutes{5};
  // A workload is thrashing if it waits for memory at least `stall_percent` percent of the time,
  // throughout `stall_period`.
  double stall_percent = 40;
  Duration stall_period = std::chrono::seconds{15};
  bool dry_run = false;
};

struct KubernetesSettings {
  std::string kubeconfig;  // a path; if empty, nothing is reported to Kubernetes
  bool owns_node = false;
  std::string prefix = "allot.local";
};

struct Settings {
  Policy policy;
  EvictionSettings eviction;
  Sourced<std::set<std::string>> enforce{{"pods"}, "default"};
  Sourced<std::string> system_reserved_cgroup;
  Sourced<std::string> kube_reserved_cgroup;
  Sourced<std::string> workload_slice{kDefaultSlice, "default"};
  std::optional<Amount> workload_swap;
  bool counts_storage = true;
  std::string node_name;  // empty for the host name
  std::map<std::string, std::string> node_labels;
  bool reads_kubelet = false;
  std::string allocatable_from;  // an absolute path or a URL
  double idle_margin_percent = 10;
  KubernetesSettings kubernetes;
  Sourced<std::string> metrics_address;
  std::string metrics_textfile;
  std::vector<std::string> hubs;
  std::string join_token_file;
  std::set<std::string> replica_users;
};

// Applies the assignments in order over the defaults, and refuses a result that contradicts itself.
Settings build_settings(const Assignments& assignments);

// Returns `capacity` with the pods that maxPods and podsPerCore allow, and without
// ephemeral-storage if localStorageCapacityIsolation is off.
Capacity adjust_capacity(Capacity capacity, const Settings& settings);

}  // namespace allot::agent
