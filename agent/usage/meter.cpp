#include "agent/usage/meter.h"

namespace allot {

std::optional<Amount> Meter::Rate::update(std::optional<Duration> counter, Instant now) {
  if (counter && counter_ && now - at_ < std::chrono::seconds{1}) return rate_;
  rate_.reset();
  if (counter && counter_ && *counter >= *counter_) {
    rate_ = (1_cpus).scaled((*counter - *counter_).count(), (now - at_).count());
  }
  counter_ = counter;
  at_ = now;
  return rate_;
}

Use Meter::sample(const Machine& machine, const std::string& slice, const Capacity& capacity,
                  const Readings& readings, Instant now) {
  Use use;
  if (const auto cpu = slice_cpu_.update(machine.cgroup(slice).cpu_time(), now)) {
    use.workloads[kCpu] = *cpu;
  }
  if (readings.slice) use.workloads[kMemory] = readings.slice_memory();
  if (readings.slice_tasks) use.workloads[kPid] = *readings.slice_tasks;

  const auto sandbox = capacity.bounded_by.find(kCpu);
  const auto spent = sandbox == capacity.bounded_by.end() ? machine.cpu_time()
                                                          : Cgroup{sandbox->second}.cpu_time();
  if (const auto cpu = machine_cpu_.update(spent, now)) use.machine[kCpu] = *cpu;
  if (readings.memory_in_use) use.machine[kMemory] = *readings.memory_in_use;
  if (const auto pids = readings.machine.find(kPidAvailable); pids != readings.machine.end()) {
    use.machine[kPid] = pids->second.capacity - pids->second.available;
  }
  return use;
}

Resources system_use(const Use& use, const Resources& capacity) {
  Resources system;
  for (const auto& [name, amount] : use.machine)
    system[name] = amount - amount_of(use.workloads, name);
  if (system.contains(kMemory)) system[kMemory] = system[kMemory] - hugepage_total(capacity);
  return system;
}

}  // namespace allot
