#include "agent/survey.h"

#include <unistd.h>

#include <cmath>

namespace allot {
namespace {

// Long enough for kubelet to be restarted without allot stepping in.
constexpr Duration kKubeletAbsence = std::chrono::seconds{60};
constexpr std::chrono::duration<double> kKernelHalfLife = std::chrono::minutes{5};

bool is_kubelets_slice(const Settings& settings) {
  const std::string& slice = settings.workload_slice.value;
  return slice == "kubepods.slice" || slice.starts_with("kubepods-");
}

}  // namespace

Survey::Survey(const Places& places, Viewer viewer)
    : machine_(places.root),
      state_dir_(places.state_dir),
      as_root_(viewer == Viewer::kRoot || ::geteuid() == 0),
      enclosure_(machine_, places.within_cgroup.value_or(
                               as_root_ && machine_.runs_systemd() ? "/" : "self")) {}

Capacity Survey::capacity(const Settings& settings, Ledger& ledger, Instant now) {
  Capacity capacity = read_capacity(machine_, enclosure_, state_dir_);
  capacity.kernel_memory =
      smooth_kernel_use(capacity.kernel_memory, capacity.resources.at(kMemory).value, now);
  if (as_root_ && machine_.runs_systemd() && machine_.has_unified_cgroups()) {
    const std::string slice = slice_cgroup(settings.workload_slice.value);
    ledger.inspect(slice);
    ledger.add_caps(slice, capacity);
  }
  return as_counted(std::move(capacity), settings);
}

bool Survey::still_offers(const Capacity& known, const Settings& settings) const {
  const Capacity now = as_counted(read_capacity(machine_, enclosure_, state_dir_), settings);
  return amounts_of(now.resources) == amounts_of(known.resources) && now.cpus == known.cpus;
}

// The figure moves only when the average is well outside the step that it is on.
Amount Survey::smooth_kernel_use(Amount sample, Amount capacity, Instant now) {
  const Amount step = std::max(16_MiB, capacity.scaled(1, 200).rounded_down_to(16_MiB));
  const double kept = smoothed_at_ ? std::exp2(-(now - *smoothed_at_) / kKernelHalfLife) : 0;
  kernel_average_ = kernel_average_ * kept + static_cast<double>(sample.count()) * (1 - kept);
  smoothed_at_ = now;
  const Amount average{std::llround(kernel_average_)};
  if (average > kernel_reported_ || average + step.percent(150) < kernel_reported_) {
    kernel_reported_ = average.rounded_up_to(step);
  }
  return kernel_reported_;
}

std::optional<Shortfall> Survey::inability() const {
  if (!machine_.is_real()) return Shortfall{"ReportOnly", "--root only reads"};
  if (!machine_.runs_systemd()) return Shortfall{"NoSystemd", "systemd is not running here"};
  if (!machine_.has_unified_cgroups()) {
    return Shortfall{"NoCgroupV2",
                     "enforcing needs cgroup v2; boot with systemd.unified_cgroup_hierarchy=1"};
  }
  if (!as_root_)
    return Shortfall{"NotRoot",
                     "this agent is not root, so it only reports; allotd.service enforces"};
  return std::nullopt;
}

std::optional<Shortfall> Survey::obstacle(const Settings& settings, Instant now) {
  if (auto unable = inability()) return unable;
  if (settings.enforce.value.empty()) {
    return Shortfall{"ReportOnly", "enforceNodeAllocatable is none, by " + settings.enforce.source};
  }
  if ((settings.reads_kubelet || is_kubelets_slice(settings)) && kubelet_runs(now)) {
    return Shortfall{kKubeletRunning, "kubelet is running, and enforces its own configuration"};
  }
  return std::nullopt;
}

void Survey::check_slice(const Settings& settings, Instant now) {
  if (!is_kubelets_slice(settings) || !kubelet_runs(now)) return;
  throw bad_input("{}: {} belongs to the running kubelet; name another slice, such as allot.slice",
                  settings.workload_slice.source, settings.workload_slice.value);
}

bool Survey::kubelet_runs(Instant now) {
  kubelet_ = machine_.find_daemon("kubelet", kubelet_);
  if (kubelet_) kubelet_seen_ = now;
  return kubelet_seen_ && now - *kubelet_seen_ < kKubeletAbsence;
}

}  // namespace allot
