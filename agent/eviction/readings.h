#pragma once

#include <map>
#include <optional>
#include <string>

#include "cgroups/cgroup.h"
#include "resources/signal.h"

namespace allot {

struct Gauge {
  Amount capacity;
  Amount available;
};

// One look at the node. Whatever could not be read is absent, and raises no alarm.
struct Readings {
  std::optional<MemoryUse> slice{};
  std::optional<Amount> slice_tasks{};
  std::map<std::string, Gauge> machine{};  // by signal
  // The worst among workloads that are not pressing against a limit of their own, in percent.
  std::optional<double> stall{};
  Amount scratch{};                       // bytes in the scratch directories of running workloads
  std::optional<Amount> memory_in_use{};  // by the whole machine, caches aside

  // Dirty pages are left out: they will be clean soon, and nobody needs to die for that.
  Amount slice_memory() const { return slice ? slice->usage - slice->dirty : Amount{}; }
};

}  // namespace allot
