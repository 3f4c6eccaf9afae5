#include "cgroups/machine.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "cgroups/mounts.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"
#include "resources/resource.h"

namespace allot::cgroups {
namespace {

// Adds the pools of one folder of "hugepages-2048kB" entries.
void add_pools(const std::string& folder, const char* source, SourcedResources& pools) {
  for (const std::string& entry : list_folder(folder)) {
    const auto name = cut(entry, '-');
    if (!name || !name->second.ends_with("kB")) continue;
    const auto kib = to_number<std::int64_t>(name->second.substr(0, name->second.size() - 2));
    const auto pages = read_amount(fmt::format("{}/{}/nr_hugepages", folder, entry));
    if (!kib || !pages) continue;
    const Amount size = (1_KiB).scaled(*kib, 1);
    Sourced<Amount>& pool = pools[hugepages_name(size)];
    pool = {pool.value + size.scaled(pages->count(), 1), source};
  }
}

// Adds the units below `branch`, descending into every slice except `skipped`.
void add_consumers(const Cgroup& branch, const std::string& skipped, const std::string& resource,
                   std::vector<Consumer>& found) {
  for (const Cgroup& child : branch.children()) {
    if (child.folder() == skipped) continue;
    if (child.folder().ends_with(".slice")) {
      add_consumers(child, skipped, resource, found);
    } else if (const auto usage =
                   resource == kPid ? child.amount("pids.current") : child.working_memory()) {
      found.push_back({std::string(name_of(child.folder())), *usage});
    }
  }
}

}  // namespace

std::vector<Consumer> consumers_outside(const Machine& machine, const std::string& slice,
                                        const std::string& resource) {
  std::vector<Consumer> found;
  if (!machine.has_unified_cgroups()) return found;
  add_consumers(machine.cgroup(""), machine.cgroup(slice).folder(), resource, found);
  std::ranges::sort(found, std::greater{}, &Consumer::usage);
  return found;
}

DiskSpace measure_disk(std::string path) {
  struct statvfs disk {};
  while (::statvfs(path.c_str(), &disk) != 0) {
    std::string parent = parent_of(path);
    if ((errno != ENOENT && errno != EACCES) || parent == path) {
      throw os_failure("cannot measure the filesystem of " + path);
    }
    path = std::move(parent);
  }
  const auto amount = [](std::uint64_t count) { return Amount{static_cast<std::int64_t>(count)}; };
  return {amount(disk.f_blocks * disk.f_frsize), amount(disk.f_bavail * disk.f_frsize),
          amount(disk.f_files), amount(disk.f_ffree)};
}

Machine::Machine(std::string root, std::function<DiskSpace(std::string)> disk)
    : root_(std::move(root)), disk_(std::move(disk)) {
  for (const Mount& mount : mounts()) {
    if (mount.type != "cgroup2") continue;
    const auto options = split(mount.options, ",");
    cgroup_options_ = {std::ranges::count(options, "memory_hugetlb_accounting") > 0,
                       std::ranges::count(options, "memory_recursiveprot") > 0};
  }
}

std::vector<Mount> Machine::mounts() const {
  return parse_mountinfo(read_if_present(path("/proc/self/mountinfo")).value_or(""));
}

bool Machine::runs_systemd() const { return path_exists(path("/run/systemd/system")); }

bool Machine::has_unified_cgroups() const {
  return path_exists(cgroup("").file("cgroup.controllers"));
}

Cgroup Machine::cgroup(std::string_view below_root) const {
  return Cgroup{path("/sys/fs/cgroup").append(below_root),
                cgroup_options_.charges_hugetlb ? path("/proc/meminfo") : ""};
}

MemoryInfo Machine::memory() const {
  const std::string file = path("/proc/meminfo");
  const std::string text = read_file(file);
  const std::string arc = read_if_present(path("/proc/spl/kstat/zfs/arcstats")).value_or("");
  return at_place(file, [&] { return parse_meminfo(text, parse_arcstats(arc)); });
}

// The kernel reclaims until its high watermark is free, which is two steps above min_free_kbytes.
// It also keeps about a 256th of memory in the low zones from user programs (lowmem_reserve_ratio).
// /proc/zoneinfo has the exact figures, but they jump whenever the kernel boosts the watermarks.
Amount Machine::free_reserve(Amount total) const {
  const auto setting = [&](const char* name) {
    return read_amount(path("/proc/sys/vm/") + name).value_or(Amount{}).count();
  };
  const Amount least = (1_KiB).scaled(setting("min_free_kbytes"), 1);
  if (least.is_zero()) return {};
  const Amount step =
      std::max(least.percent(25), total.scaled(setting("watermark_scale_factor"), 10'000));
  return least + step + step + total.scaled(1, 256);
}

Sourced<CpuSet> Machine::online_cpus() const {
  constexpr const char* kOnline = "/sys/devices/system/cpu/online";
  Sourced<CpuSet> cpus{parse_cpu_set(read_if_present(path(kOnline)).value_or("")), kOnline};
  if (!cpus.value.empty()) return cpus;
  cpus.source = "/proc/cpuinfo";
  const std::string cpuinfo = read_if_present(path(cpus.source)).value_or("");
  for (const std::string_view line : split(cpuinfo, "\n")) {
    // "processor : 0", or on s390x "processor 0: version = ...".
    const auto words = split(line, " \t:");
    if (words.size() < 2 || words[0] != "processor") continue;
    if (const auto number = to_number<int>(words[1])) cpus.value.insert(*number);
  }
  if (cpus.value.empty()) throw failure("{} and cpuinfo list no CPU", path(kOnline));
  return cpus;
}

SourcedResources Machine::hugepages() const {
  constexpr const char* kPools = "/sys/kernel/mm/hugepages";
  constexpr const char* kNodes = "/sys/devices/system/node";
  SourcedResources pools;
  add_pools(path(kPools), kPools, pools);
  if (!pools.empty()) return pools;
  for (const std::string& node : list_folder(path(kNodes))) {
    add_pools(fmt::format("{}/{}/hugepages", path(kNodes), node), kNodes, pools);
  }
  return pools;
}

std::optional<Sourced<Amount>> Machine::tasks_max() const {
  std::optional<Sourced<Amount>> most;
  for (const char* file : {"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"}) {
    const auto limit = read_amount(path(file));
    if (limit && (!most || *limit < most->value)) most = {*limit, file};
  }
  return most;
}

std::optional<Amount> Machine::tasks() const {
  const std::string text = read_if_present(path("/proc/loadavg")).value_or("");
  const auto fields = split(text, " /");
  const auto count = fields.size() > 4 ? to_number<std::int64_t>(fields[4]) : std::nullopt;
  return count ? std::optional{Amount{*count}} : std::nullopt;
}

std::optional<Duration> Machine::cpu_time() const {
  constexpr std::chrono::milliseconds kTick{10};
  const std::string text = read_if_present(path("/proc/stat")).value_or("");
  const auto fields = split(std::string_view(text).substr(0, text.find('\n')), " ");
  if (fields.size() < 9) return std::nullopt;
  Duration busy{};
  // user, nice, system, irq, softirq and steal
  for (const std::size_t column : {1, 2, 3, 6, 7, 8}) {
    busy += kTick * to_number<std::int64_t>(fields[column]).value_or(0);
  }
  return busy;
}

std::optional<pid_t> Machine::find_daemon(std::string_view name,
                                          std::optional<pid_t> likely) const {
  // Any user can name a process "kubelet"; that must not turn enforcement off.
  const auto matches = [&](pid_t pid) {
    const std::string file = fmt::format("{}/proc/{}/comm", root_, pid);
    struct stat owner {};
    if (::stat(parent_of(file).c_str(), &owner) != 0 || (is_real() && owner.st_uid != 0)) {
      return false;
    }
    try {
      return trim(read_file(file)) == name;
    } catch (const Error&) {
      return false;  // It has just exited.
    }
  };
  if (likely && matches(*likely)) return likely;
  for (const std::string& entry : list_folder(path("/proc"))) {
    const auto pid = to_number<pid_t>(entry);
    if (pid && matches(*pid)) return pid;
  }
  return std::nullopt;
}

}  // namespace allot::cgroups
