#include "agent/status/usage_meter.h"

namespace allot::agent {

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

}  // namespace allot::agent
