#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cgroups/memory.h"
#include "lib/text/duration.h"
#include "resources/cpu_set.h"

namespace allot::cgroups {

// Reads a file that holds one number, or "max" for unlimited. Returns nothing if the file is
// absent, and throws for any other content.
std::optional<Amount> read_amount(const std::string& path);

// One cgroup's folder, v1 or v2. Each reading is nothing if the kernel does not offer it here.
class Cgroup {
 public:
  // `meminfo` is the path of /proc/meminfo if the kernel charges hugetlb pages to cgroups.
  explicit Cgroup(std::string folder, std::string meminfo = "")
      : folder_(std::move(folder)), meminfo_(std::move(meminfo)) {}

  const std::string& folder() const { return folder_; }
  std::string file(std::string_view name) const;
  bool exists() const;
  std::vector<Cgroup> children() const;

  std::optional<Amount> amount(std::string_view name) const;
  std::optional<Amount> memory_limit() const;
  std::optional<Amount> cpu_quota() const;  // millicores, rounded down
  std::optional<CpuSet> effective_cpus() const;
  std::optional<Amount> hugepage_limit(Amount page_size) const;

  // The cgroup's memory usage without page cache, on cgroup v1 or v2.
  std::optional<Amount> working_memory() const;
  std::optional<Duration> cpu_time() const;

  // `is_populated`, `memory_use`, `memory_stall` and `kill` need cgroup v2.
  bool is_populated() const;
  std::optional<MemoryUse> memory_use() const;
  // How long "some" or all ("full") tasks have waited for memory.
  struct Stall {
    double percent = 0;      // a moving average over about ten seconds
    std::int64_t total = 0;  // microseconds since the cgroup was made
  };
  std::optional<Stall> memory_stall(std::string_view kind) const;
  // The folder's inode number. It changes when a cgroup is removed and created again.
  std::optional<std::uint64_t> id() const;
  // The user who owns one of its files. In a delegated cgroup that is not root.
  std::optional<uid_t> owner(std::string_view name) const;
  // Sends SIGKILL to everything inside. Returns false if the kernel cannot.
  bool kill() const;
  // Writes "max" to memory.high without telling systemd. Returns whether it could.
  bool lift_memory_high() const;

 private:
  std::string folder_;
  std::string meminfo_;
};

}  // namespace allot::cgroups
