#pragma once

#include "cgroups/machine.h"
#include "resources/resource.h"
#include "tests/harness/folder.h"

namespace allot::agent {

// The kernel's side of a machine, as real files under a temporary root: /proc, a cgroup tree and a
// disk. A test changes the public fields, and `update` writes the files that follow from them.
class FakeMachine {
 public:
  static constexpr Amount kMemory = 4_GiB;
  static constexpr Amount kDisk = 400_MiB;

  // All the processes of one unit.
  struct Processes {
    Amount memory = 1_MiB;
    Amount tasks{1};
    bool ignore_sigterm = false;
    bool are_stuck = false;                // in the kernel, where even SIGKILL does not end them
    std::optional<Amount> stuck_memory{};  // what they then keep; by default everything
    // The fake kernel reclaims nothing in a workload, so a test gives what would be left.
    Amount cache{};
    Amount hugetlb{};   // charged to the cgroup only with the mount option for that
    Amount zswapped{};  // swapped out, and held in memory at a quarter of that size
    double stall_percent = 0;
    bool has_stopped_stalling = false;  // and only the average still shows it
  };

  FakeMachine();

  const Folder& root() const { return root_; }
  std::string state_dir() const { return root_.path() + "/var/lib/allot"; }
  std::string run_dir() const { return root_.path() + "/run/allot"; }
  cgroups::Machine machine() const;

  bool has_cgroup(const std::string& cgroup) const { return cgroups_.contains(cgroup); }
  // Also adds its parents.
  void add_cgroup(const std::string& cgroup);
  void remove_cgroup(const std::string& cgroup);
  // Writes in place, as the kernel does, so that a reader with the file open sees the change.
  void write_cgroup_file(const std::string& cgroup, const std::string& name,
                         const std::string& text);
  // Mounts cgroup2 with memory_hugetlb_accounting, and makes a pool of 2Mi pages.
  void charge_hugepages(Amount pool);
  void send_signal(const std::string& cgroup, int signal);
  // Acts on writes to cgroup.kill, and then brings every usage figure up to date.
  void update();

  std::map<std::string, Processes> processes;  // by cgroup
  Amount system_memory = 500_MiB;  // used by the kernel, and by whatever is in no cgroup here
  Amount system_cache;  // what system.slice has read; the kernel reclaims it down to its MemoryMin
  Amount min_free;      // vm.min_free_kbytes
  Amount zfs_cache;     // it gives way to everything else, down to `zfs_minimum`
  Amount zfs_minimum;
  // Every cgroup shows the same figure for these three.
  Amount scanned_pages;    // pgscan
  Amount reclaimed_pages;  // pgsteal
  Amount dirty_cache;

  bool has_run_out = false;                   // the kernel would have had to kill
  Amount system_disk;                         // in use outside the scratch directories
  std::map<std::string, Amount> tmpfs_files;  // memory that no process holds, by its cgroup
  bool has_cgroup_kill = true;                // Linux before 5.14 has none
  std::set<std::string> garbled_files;        // names such as "meminfo", or "a.service/memory.stat"

 private:
  void write(const std::string& path, const std::string& text);
  Processes total_in(const std::string& ancestor) const;
  // Reclaims what must give way, writes the machine's files, and returns system.slice's cache.
  Amount balance_memory();
  void write_usage(const std::string& cgroup, const Processes& usage);

  Folder root_;
  Amount hugepage_pool_;
  std::map<std::string, std::int64_t> stall_totals_;  // by cgroup
  // Each folder stays open, even once removed, so that its inode is never another cgroup's id.
  std::vector<Descriptor> folders_;
  std::set<std::string> cgroups_;
  std::map<std::string, std::string> written_;
};

}  // namespace allot::agent
