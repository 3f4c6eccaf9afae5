#include "agent/capacity/capacity_provider.h"

#include <cmath>

namespace allot::agent {

constexpr std::chrono::duration<double> kKernelHalfLife = std::chrono::minutes{5};

// Under systemd, root manages the whole machine, so the agent's own cgroup is not a bound.
CapacityProvider::CapacityProvider(const Host& host, const api::AgentPaths& paths,
                                   PropertyCheckpoint& checkpoint)
    : host_(host),
      state_dir_(paths.state_dir),
      checkpoint_(checkpoint),
      ancestors_(host.machine, paths.within_cgroup.value_or(
                                   host.is_root && host.machine.runs_systemd() ? "/" : "self")) {}

Capacity CapacityProvider::read(const Settings& settings, Instant now) {
  Capacity capacity = cgroups::read_capacity(host_.machine, ancestors_, state_dir_);
  capacity.kernel_memory =
      smooth_kernel_memory(capacity.kernel_memory, capacity.resources.at(kMemory).value, now);
  if (host_.is_root && host_.machine.runs_systemd() && host_.machine.has_unified_cgroups()) {
    checkpoint_.add_caps(systemd::slice_cgroup(settings.workload_slice.value), capacity);
  }
  return adjust_capacity(std::move(capacity), settings);
}

bool CapacityProvider::has_changed(const Capacity& known, const Settings& settings) const {
  const Capacity now =
      adjust_capacity(cgroups::read_capacity(host_.machine, ancestors_, state_dir_), settings);
  return amounts_of(now.resources) != amounts_of(known.resources) || now.cpus != known.cpus ||
         now.kernel_reserve != known.kernel_reserve;
}

// The reported figure is a moving average, rounded up to a step of 0.5% of memory. It falls only
// when the average is a step and a half below it, so that allocatable does not flap.
Amount CapacityProvider::smooth_kernel_memory(Amount sample, Amount capacity, Instant now) {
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

}  // namespace allot::agent
