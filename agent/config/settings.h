#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/text/duration.h"
#include "resources/policy.h"

namespace allot::agent {

inline constexpr const char* kDefaultSlice = "allot.slice";

// One thing that a file or a flag says, still as text. Every source of settings comes down to a
// list of these, and a later one wins.
struct Assignment {
  std::string key;
  std::string item;                 // the resource, signal or label, if the key holds a map
  std::optional<std::string> text;  // nothing takes the item away again
  std::string source;
  SourceKind kind = SourceKind::kOther;
};
using Assignments = std::vector<Assignment>;

// Not keys that users write: reading a KubeletConfiguration implies them.
inline constexpr const char* kKubeletRead = "(KubeletConfiguration)";
inline constexpr const char* kKubeletThresholds = "(KubeletConfiguration's evictionHard)";

struct EvictionSettings {
  Thresholds soft;
  std::map<std::string, Duration> soft_grace;
  Thresholds minimum_reclaim;
  Duration stop_grace{};
  Duration transition = std::chrono::minutes{5};
  // A workload that waits for memory this share of its time, for this long, is thrashing.
  double stall_percent = 40;
  Duration stall_period = std::chrono::seconds{15};
  bool dry_run = false;
};

struct KubernetesSettings {
  std::string kubeconfig;  // empty for no reporter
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

}  // namespace allot::agent
