#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "cgroups/cgroup.h"
#include "resources/policy.h"

namespace allot {

struct MemoryInfo {
  Amount total;
  std::optional<Amount> available;
  Amount free_or_cache;  // free pages, file cache and reclaimable slab
  Amount kernel;         // unreclaimable slab, stacks, page tables and per-CPU data
};

MemoryInfo parse_meminfo(std::string_view text);

struct DiskSpace {
  Amount bytes;
  Amount bytes_available;
  Amount inodes;  // zero where the filesystem does not count them
  Amount inodes_free;
};

// The filesystem that holds `path`, or would hold it if it were made.
DiskSpace measure_disk(std::string path);

// The whole machine, as /proc, /sys and /run show it under a movable root.
class Machine {
 public:
  // "" is the real machine.
  explicit Machine(std::string root) : root_(std::move(root)) {}

  bool is_real() const { return root_.empty(); }
  std::string path(std::string_view absolute) const { return root_ + std::string(absolute); }

  bool runs_systemd() const;
  bool has_unified_cgroups() const;
  // On cgroup v2, the cgroup at "/a.slice/b.service".
  Cgroup cgroup(std::string_view below_root) const;

  MemoryInfo memory() const;
  Sourced<CpuSet> online_cpus() const;
  SourcedResources hugepages() const;
  std::optional<Sourced<Amount>> most_tasks() const;
  std::optional<Amount> tasks() const;
  // Spent on anything but idling, by all CPUs since boot.
  std::optional<Duration> cpu_time() const;

  // A process of root's with this name. `likely` is tried before all the others.
  std::optional<pid_t> find_daemon(std::string_view name, std::optional<pid_t> likely = {}) const;

 private:
  std::string root_;
};

}  // namespace allot
