#include "agent/enforcement/prerequisites.h"

#include "lib/errors/error.h"

namespace allot::agent {
namespace {

// kubelet counts as running for this long after it was seen, so that allot stays out of its
// restart.
constexpr Duration kKubeletRestartTime = std::chrono::seconds{60};

bool is_kubelets_slice(const Settings& settings) {
  const std::string& slice = settings.workload_slice.value;
  return slice == "kubepods.slice" || slice.starts_with("kubepods-");
}

}  // namespace

Host Host::detect(const api::AgentPaths& paths) {
  return {cgroups::Machine{paths.root}, ::geteuid() == 0, !paths.root.empty()};
}

std::optional<ConditionReason> Host::inability() const {
  if (is_read_only) return {{reasons::kReportOnly, "--root only reads"}};
  if (!machine.runs_systemd()) return {{reasons::kNoSystemd, "systemd is not running here"}};
  if (!machine.has_unified_cgroups()) {
    return {{reasons::kNoCgroupV2,
             "enforcing needs cgroup v2; boot with systemd.unified_cgroup_hierarchy=1"}};
  }
  if (is_root) return std::nullopt;
  return {
      {reasons::kNotRoot, "this agent is not root, so it only reports; allotd.service enforces"}};
}

std::optional<ConditionReason> Prerequisites::first_unmet(const Settings& settings, Instant now) {
  if (auto unable = host_.inability()) return unable;
  if (settings.enforce.value.empty()) {
    return {
        {reasons::kReportOnly, "enforceNodeAllocatable is none, by " + settings.enforce.source}};
  }
  if ((settings.reads_kubelet || is_kubelets_slice(settings)) && kubelet_runs(now)) {
    return {{reasons::kKubeletRunning, "kubelet is running, and enforces its own configuration"}};
  }
  return std::nullopt;
}

void Prerequisites::check_slice(const Settings& settings, Instant now) {
  if (!is_kubelets_slice(settings) || !kubelet_runs(now)) return;
  throw bad_input("{}: {} belongs to the running kubelet; name another slice, such as allot.slice",
                  settings.workload_slice.source, settings.workload_slice.value);
}

bool Prerequisites::kubelet_runs(Instant now) {
  kubelet_ = host_.machine.find_daemon("kubelet", kubelet_);
  if (kubelet_) kubelet_seen_at_ = now;
  return kubelet_seen_at_ && now - *kubelet_seen_at_ < kKubeletRestartTime;
}

}  // namespace allot::agent
