#pragma once

#include "agent/eviction/sample.h"
#include "cgroups/machine.h"
#include "resources/allocation.h"

namespace allot::agent {

// cpu, memory and pid in use. One that cannot be read is absent.
struct ResourceUsage {
  Resources workloads;
  Resources machine;
};

// Turns readings and CPU counters into use.
class UsageMeter {
 public:
  // CPU is the average since the last sample that was at least a second ago.
  ResourceUsage sample(const cgroups::Machine& machine, const std::string& slice,
                       const Capacity& capacity, const Sample& sample, Instant now);

 private:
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

// All but the workloads and the hugepage pools, which allocatable leaves out by itself.
Resources system_usage(const ResourceUsage& use, const Resources& capacity);

}  // namespace allot::agent
