#pragma once

#include <optional>

#include "cgroups/cgroup.h"

// Writing a memory limit below usage makes the kernel kill at once, so a limit follows a lower
// figure only as far as the running work lets it.
namespace allot {

// systemd refuses a memory limit of zero.
inline constexpr Amount kLeastMemory = 1_MiB;

struct MemoryLine {
  Amount line;   // the tripwire, and what eviction compares usage with
  Amount limit;  // MemoryMax
  // It has stopped short only to keep PID 1, which does the reclaiming, responsive.
  bool more_steps = false;
};

struct MemoryDemand {
  MemoryUse now{};
  Amount peak{};  // over the last ten minutes, of what still runs
  Amount requests{};
  bool must_fit = false;  // the time given by --evict-after is up
};

// `goal` is where both belong once the work fits. `line` is the one in force, if it is known.
MemoryLine follow(const MemoryLine& goal, std::optional<Amount> line, Amount kernel_limit,
                  const MemoryDemand& demand);

// The same for TasksMax, at which every fork in the slice fails.
Amount follow_tasks(Amount goal, Amount kernel_limit, Amount peak);

}  // namespace allot
