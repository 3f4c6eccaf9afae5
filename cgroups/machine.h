#pragma once

#include <sys/types.h>

#include <functional>

#include "cgroups/cgroup.h"
#include "cgroups/mounts.h"
#include "resources/policy.h"

namespace allot::cgroups {

// The mount options of cgroup2 that change how memory is counted.
struct CgroupOptions {
  bool charges_hugetlb = false;   // memory.current and its limits include hugetlb pages
  bool shares_protection = true;  // children share the protection that none of them has claimed
};

struct DiskSpace {
  Amount bytes;
  Amount bytes_available;
  Amount inodes;  // zero where the filesystem does not count them
  Amount inodes_free;
};

// The filesystem that holds `path`, or would hold it if it were made.
DiskSpace measure_disk(std::string path);

// Reads the whole machine's state from /proc, /sys and /run. Tests put those under another root.
class Machine {
 public:
  // A `root` of "" is the real machine. `disk` measures a filesystem. Tests replace it, because
  // files under `root` cannot fake a disk's size.
  explicit Machine(std::string root, std::function<DiskSpace(std::string)> disk = measure_disk);

  bool is_real() const { return root_.empty(); }
  std::string path(std::string_view absolute) const { return root_ + std::string(absolute); }

  bool runs_systemd() const;
  bool has_unified_cgroups() const;
  // The v2 cgroup at a path below /sys/fs/cgroup, such as "/a.slice/b.service".
  Cgroup cgroup(std::string_view below_root) const;

  std::vector<Mount> mounts() const;
  const CgroupOptions& cgroup_options() const { return cgroup_options_; }

  DiskSpace disk_space(const std::string& path) const { return disk_(path); }
  MemoryInfo memory() const;
  // The free pages that the kernel keeps for itself, on a machine with `total` memory.
  Amount free_reserve(Amount total) const;
  Sourced<CpuSet> online_cpus() const;
  SourcedResources hugepages() const;
  std::optional<Sourced<Amount>> tasks_max() const;
  std::optional<Amount> tasks() const;
  // The time that all CPUs together have been busy since boot.
  std::optional<Duration> cpu_time() const;

  // Finds a process with this name that root owns. `likely` is checked first, to save a scan of
  // /proc.
  std::optional<pid_t> find_daemon(std::string_view name, std::optional<pid_t> likely = {}) const;

 private:
  std::string root_;
  std::function<DiskSpace(std::string)> disk_;
  CgroupOptions cgroup_options_;
};

struct Consumer {
  std::string unit;
  Amount usage;
};

// The services and scopes outside a slice, with their usage of memory or of pids, largest first.
std::vector<Consumer> consumers_outside(const Machine& machine, const std::string& slice,
                                        const std::string& resource);

}  // namespace allot::cgroups
