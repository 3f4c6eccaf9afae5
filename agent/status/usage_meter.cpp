#include "agent/status/usage_meter.h"

#include <cmath>

namespace allot::agent {

// How fast a past peak of usage fades from the idle estimate.
constexpr std::chrono::duration<double> kHalfLife = std::chrono::minutes{2};
// Rises are limited because each one is a new status, which every reporter has to send.
constexpr Duration kBetweenRises = std::chrono::minutes{1};

std::optional<Amount> UsageMeter::Rate::update(std::optional<Duration> counter, Instant now) {
  if (counter && counter_ && now - at_ < std::chrono::seconds{1}) return rate_;
  rate_.reset();
  if (counter && counter_ && *counter >= *counter_) {
    rate_ = (1_cpus).scaled((*counter - *counter_).count(), (now - at_).count());
  }
  counter_ = counter;
  at_ = now;
  return rate_;
}

ResourceUsage UsageMeter::sample(const cgroups::Machine& machine, const std::string& slice,
                                 const Capacity& capacity, const Sample& sample, Instant now) {
  ResourceUsage usage;
  if (const auto cpu = slice_cpu_.update(machine.cgroup(slice).cpu_time(), now)) {
    usage.workloads[kCpu] = *cpu;
  }
  if (sample.slice) usage.workloads[kMemory] = sample.slice_memory();
  if (sample.slice_tasks) usage.workloads[kPid] = *sample.slice_tasks;

  const auto sandbox = capacity.bounded_by.find(kCpu);
  const auto cpu_time = sandbox == capacity.bounded_by.end()
                            ? machine.cpu_time()
                            : cgroups::Cgroup{sandbox->second}.cpu_time();
  if (const auto cpu = machine_cpu_.update(cpu_time, now)) usage.machine[kCpu] = *cpu;
  if (sample.memory_in_use) usage.machine[kMemory] = *sample.memory_in_use;
  if (const auto pids = sample.machine.find(kPidAvailable); pids != sample.machine.end()) {
    usage.machine[kPid] = pids->second.capacity - pids->second.available;
  }
  return usage;
}

Resources system_usage(const ResourceUsage& usage, const Resources& capacity) {
  Resources system;
  for (const auto& [name, amount] : usage.machine)
    system[name] = amount - amount_of(usage.workloads, name);
  if (system.contains(kMemory)) system[kMemory] = system[kMemory] - hugepage_total(capacity);
  return system;
}

void IdleEstimator::observe(const Resources& in_use, Instant now) {
  const auto kept = std::llround(std::exp2(-(now - last_) / kHalfLife) * 1e9);
  for (const auto& [name, sample] : in_use) {
    smoothed_[name] = sample + (smoothed_[name] - sample).scaled(kept, 1'000'000'000);
  }
  last_ = now;
}

Resources IdleEstimator::offer(const Resources& capacity, const Resources& allocatable,
                               double margin_percent) {
  const bool may_rise = last_ - raised_at_ >= kBetweenRises;
  Resources offer;
  for (const auto& [name, min_step] : {std::pair{kCpu, 50_mcpu}, std::pair{kMemory, 16_MiB}}) {
    const Amount total = amount_of(capacity, name);
    const Amount margin = total.scaled(std::llround(margin_percent * 100), 10'000);
    const Amount unused = total - amount_of(smoothed_, name, total) - margin;
    const Amount step = std::max(total.percent(1).rounded_down_to(min_step), min_step);
    // The offer rises only when a step and a half more is free, so that it does not flap.
    Amount& offered = offered_[name];
    if (unused >= offered + step.percent(150) && (may_rise || offered.is_zero())) {
      offered = unused.rounded_down_to(step);
      raised_at_ = last_;
    }
    if (unused < offered) offered = unused.rounded_down_to(step);
    offer[name] = std::min(offered, amount_of(allocatable, name));
  }
  return offer;
}

}  // namespace allot::agent
