#include "tests/harness/fake_machine.h"

#include <fcntl.h>

#include <csignal>
#include <fstream>

#include "lib/files/files.h"
#include "lib/files/tree.h"

namespace allot::agent {
namespace {

constexpr Amount kInodes{1'000'000};

std::string folder_of(const std::string& cgroup) { return "/sys/fs/cgroup" + cgroup; }

}  // namespace

FakeMachine::FakeMachine() {
  root_.write("/sys/devices/system/cpu/online", "0-3\n");
  root_.write("/sys/fs/cgroup/cgroup.controllers", "cpu cpuset memory pids\n");
  root_.write("/proc/sys/kernel/pid_max", "32768\n");
  for (const char* folder : {"/proc/sys/vm", "/proc/spl/kstat/zfs"})
    make_folder(root_.path() + folder);
  for (const std::string& folder : {root_.path() + "/run/systemd/system", run_dir(), state_dir()})
    make_folder(folder);
  add_cgroup("/system.slice");
  write_cgroup_file("/system.slice", "cpu.weight", "100");
  update();
}

cgroups::Machine FakeMachine::machine() const {
  return cgroups::Machine{root_.path(), [this](const std::string& /*path*/) {
                            Amount used = system_disk;
                            walk_tree(state_dir() + "/scratch", [&](const TreeEntry& entry) {
                              used += Amount{entry.bytes};
                              return true;
                            });
                            return cgroups::DiskSpace{kDisk, kDisk - used, kInodes, kInodes};
                          }};
}

void FakeMachine::add_cgroup(const std::string& cgroup) {
  if (cgroup == "/" || !cgroups_.insert(cgroup).second) return;
  add_cgroup(parent_of(cgroup));
  make_folder(root_.path() + folder_of(cgroup));
  folders_.emplace_back(::open((root_.path() + folder_of(cgroup)).c_str(), O_PATH | O_CLOEXEC));
  if (has_cgroup_kill) write_cgroup_file(cgroup, "cgroup.kill", "");
}

void FakeMachine::remove_cgroup(const std::string& cgroup) {
  std::erase_if(cgroups_, [&](const std::string& one) { return is_within(one, cgroup); });
  std::erase_if(written_,
                [&](const auto& entry) { return is_within(entry.first, folder_of(cgroup)); });
  std::filesystem::remove_all(root_.path() + folder_of(cgroup));
}

void FakeMachine::write(const std::string& path, const std::string& text) {
  const auto names_it = [&](const std::string& name) { return path.ends_with("/" + name); };
  const std::string shown = std::ranges::any_of(garbled_files, names_it) ? "garbage" : text;
  if (written_.contains(path) && written_.at(path) == shown) return;
  std::ofstream{root_.path() + path} << (written_[path] = shown);
}

void FakeMachine::write_cgroup_file(const std::string& cgroup, const std::string& name,
                                    const std::string& text) {
  write(fmt::format("{}/{}", folder_of(cgroup), name), text);
}

void FakeMachine::charge_hugepages(Amount pool) {
  hugepage_pool_ = pool;
  root_.write("/proc/self/mountinfo",
              "30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 "
              "rw,memory_recursiveprot,memory_hugetlb_accounting\n");
  root_.write("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages",
              std::to_string(pool.count() / (2_MiB).count()));
}

void FakeMachine::send_signal(const std::string& cgroup, int signal) {
  const auto found = processes.find(cgroup);
  if (found == processes.end() || (signal != SIGKILL && found->second.ignore_sigterm)) return;
  Processes& victims = found->second;
  if (victims.are_stuck) victims.memory = victims.stuck_memory.value_or(victims.memory);
  if (!victims.are_stuck) processes.erase(found);
}

FakeMachine::Processes FakeMachine::total_in(const std::string& ancestor) const {
  Processes sum{{}, {}};
  for (const auto& [cgroup, some] : processes) {
    if (!is_within(cgroup, ancestor)) continue;
    for (const auto field : {&Processes::memory, &Processes::tasks, &Processes::cache,
                             &Processes::hugetlb, &Processes::zswapped}) {
      sum.*field += some.*field;
    }
    sum.stall_percent = std::max(sum.stall_percent, some.stall_percent);
    sum.has_stopped_stalling |= some.has_stopped_stalling;
  }
  return sum;
}

void FakeMachine::write_usage(const std::string& cgroup, const Processes& usage) {
  Amount shared;
  for (const auto& [owner, size] : tmpfs_files)
    shared += is_within(owner, cgroup) ? size : Amount{};
  const Amount zswap = usage.zswapped.percent(25);
  const auto put = [&](const char* file, Amount amount) {
    write_cgroup_file(cgroup, file, std::to_string(amount.count()));
  };
  write_cgroup_file(cgroup, "cgroup.events",
                    usage.tasks.is_zero() ? "populated 0\n" : "populated 1\n");
  put("memory.current", usage.memory + usage.cache + usage.hugetlb + shared + zswap);
  put("memory.swap.current", usage.zswapped);
  put("pids.current", usage.tasks);
  write_cgroup_file(
      cgroup, "memory.stat",
      fmt::format("active_file {}\ninactive_file 0\nshmem {}\nzswap {}\nhugetlb {}\npgscan "
                  "{}\npgsteal {}\nfile_dirty {}\n",
                  usage.cache.count(), shared.count(), zswap.count(), usage.hugetlb.count(),
                  scanned_pages.count(), reclaimed_pages.count(), dirty_cache.count()));
  if (usage.stall_percent > 0 && !usage.has_stopped_stalling) ++stall_totals_[cgroup];
  const std::string stall =
      fmt::format("avg10={} avg60=0 avg300=0 total={}", usage.stall_percent, stall_totals_[cgroup]);
  write_cgroup_file(cgroup, "memory.pressure", fmt::format("some {0}\nfull {0}\n", stall));
}

// The kernel reclaims up to its high watermark, and kills if it cannot keep the lowest one free.
// MemAvailable leaves out the high watermark, and half of the cache up to the low one.
Amount FakeMachine::balance_memory() {
  const Processes all = total_in("");
  Amount used =
      system_memory + all.memory + all.zswapped.percent(25) + hugepage_pool_ + zfs_minimum;
  for (const auto& [cgroup, size] : tmpfs_files) used += size;
  const Amount high = min_free.percent(150);
  const Amount least =
      cgroups::read_amount(root_.path() + folder_of("/system.slice/memory.min")).value_or(Amount{});
  const Amount pinned = std::min(system_cache, least - total_in("/system.slice").memory);
  has_run_out |= used + pinned + min_free > kMemory;
  const Amount kept = std::clamp(kMemory - used - high - all.cache, pinned, system_cache);
  const Amount cache = kept + all.cache;
  const Amount arc = std::min(zfs_cache - zfs_minimum, kMemory - used - high - cache);
  const Amount free = kMemory - used - cache - arc;
  const Amount available = free + cache - high - std::min(cache.percent(50), min_free.percent(125));
  write("/proc/meminfo",
        fmt::format("MemTotal: {} kB\nMemFree: {} kB\nMemAvailable: {} kB\nActive(file): {} kB\n",
                    kMemory.count() / 1024, free.count() / 1024, available.count() / 1024,
                    cache.count() / 1024));
  write("/proc/sys/vm/min_free_kbytes", std::to_string(min_free.count() / 1024));
  write("/proc/spl/kstat/zfs/arcstats",
        fmt::format("name type data\nc_min 4 {}\nsize 4 {}\n", zfs_minimum.count(),
                    (zfs_minimum + arc).count()));
  write("/proc/loadavg", fmt::format("0.00 0.00 0.00 1/{} 1\n", 100 + all.tasks.count()));
  return kept;
}

void FakeMachine::update() {
  for (const std::string& cgroup : cgroups_) {
    if (read_if_present(root_.path() + folder_of(cgroup) + "/cgroup.kill") == "1")
      send_signal(cgroup, SIGKILL);
  }
  const Amount kept_cache = balance_memory();
  for (const std::string& cgroup : cgroups_) {
    Processes usage = total_in(cgroup);
    if (cgroup == "/system.slice") usage.cache += kept_cache;
    write_usage(cgroup, usage);
  }
}

}  // namespace allot::agent
