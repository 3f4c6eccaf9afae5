#pragma once

#include "agent/eviction/readings.h"
#include "cgroups/machine.h"
#include "resources/allocation.h"

namespace allot {

// cpu, memory and pid in use. One that cannot be read is absent.
struct Use {
  Resources workloads;
  Resources machine;
};

// Turns readings and CPU counters into use.
class Meter {
 public:
  // CPU is the average since the last sample that was at least a second ago.
  Use sample(const Machine& machine, const std::string& slice, const Capacity& capacity,
             const Readings& readings, Instant now);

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
Resources system_use(const Use& use, const Resources& capacity);

}  // namespace allot
