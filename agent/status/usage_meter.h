#pragma once

#include "agent/eviction/sample.h"
#include "cgroups/machine.h"
#include "resources/breakdown.h"

namespace allot::agent {

// cpu, memory and pid in use. One that cannot be read is absent.
struct ResourceUsage {
  Resources workloads;
  Resources machine;
};

// Computes ResourceUsage from a Sample and the kernel's CPU time counters.
class UsageMeter {
 public:
  // CPU usage is the average since it was last computed. Within a second of that, the previous
  // figure is returned.
  ResourceUsage sample(const cgroups::Machine& machine, const std::string& slice,
                       const Capacity& capacity, const Sample& sample, Instant now);

 private:
  // Turns a counter of CPU time into a number of CPUs in use.
  class Rate {
   public:
    std::optional<Amount> update(std::optional<Duration> counter, Instant now);

   private:
    std::optional<Duration> counter_;
    Instant at_;
    std::optional<Amount> rate_;
  };

  Rate slice_cpu_;
  Rate machine_cpu_;
};

// The machine's usage less that of the workloads. Hugepage pools are left out too, because
// allocatable already excludes them without a reservation.
Resources system_usage(const ResourceUsage& usage, const Resources& capacity);

}  // namespace allot::agent
