#include "tests/harness/fake_machine.h"

#include <fcntl.h>

#include <csignal>
#include <fstream>

#include "lib/files/tree.h"

namespace allot::agent {
namespace {

constexpr Amount kInodes{1'000'000};

std::string folder_of(const std::string& cgroup) { return "/sys/fs/cgroup" + cgroup; }

bool is_within(const std::string& cgroup, const std::string& ancestor) {
  return (cgroup + "/").starts_with(ancestor + "/");
}

}  // namespace

FakeMachine::FakeMachine() {
  root_.write("/sys/devices/system/cpu/online", "0-3\n");
  root_.write("/sys/fs/cgroup/cgroup.controllers", "cpu cpuset memory pids\n");
  root_.write("/proc/sys/kernel/pid_max", "32768\n");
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
  cgroups_.erase(cgroup);
  std::erase_if(written_,
                [&](const auto& entry) { return is_within(entry.first, folder_of(cgroup)); });
  std::filesystem::remove_all(root_.path() + folder_of(cgroup));
}

void FakeMachine::write(const std::string& path, const std::string& text) {
  const std::string shown = garbled_files.contains(std::string(name_of(path))) ? "garbage" : text;
  if (written_.contains(path) && written_.at(path) == shown) return;
  std::ofstream{root_.path() + path} << (written_[path] = shown);
}

void FakeMachine::write_cgroup_file(const std::string& cgroup, const std::string& name,
                                    const std::string& text) {
  write(fmt::format("{}/{}", folder_of(cgroup), name), text);
}

void FakeMachine::send_signal(const std::string& cgroup, int signal) {
  const auto found = processes.find(cgroup);
  if (found == processes.end() || found->second.are_stuck) return;
  if (signal == SIGKILL || !found->second.ignore_sigterm) processes.erase(found);
}

void FakeMachine::update() {
  for (const std::string& cgroup : cgroups_) {
    if (read_if_present(root_.path() + folder_of(cgroup) + "/cgroup.kill") == "1")
      send_signal(cgroup, SIGKILL);
  }
  const auto usage_of = [&](const std::string& ancestor) {
    Processes sum{{}, {}};
    for (const auto& [cgroup, some] : processes) {
      if (is_within(cgroup, ancestor)) sum = {sum.memory + some.memory, sum.tasks + some.tasks};
    }
    for (const auto& [cgroup, size] : tmpfs_files)
      sum.memory += is_within(cgroup, ancestor) ? size : Amount{};
    return sum;
  };
  for (const std::string& cgroup : cgroups_) {
    const Processes usage = usage_of(cgroup);
    write_cgroup_file(cgroup, "cgroup.events",
                      usage.tasks.is_zero() ? "populated 0\n" : "populated 1\n");
    write_cgroup_file(cgroup, "memory.current", std::to_string(usage.memory.count()));
    write_cgroup_file(cgroup, "memory.stat", "active_file 0\ninactive_file 0\n");
    write_cgroup_file(cgroup, "pids.current", std::to_string(usage.tasks.count()));
  }
  const Processes all = usage_of("");
  const Amount available = kMemory - system_memory - all.memory;
  write("/proc/meminfo", fmt::format("MemTotal: {} kB\nMemAvailable: {} kB\n",
                                     kMemory.count() / 1024, available.count() / 1024));
  write("/proc/loadavg", fmt::format("0.00 0.00 0.00 1/{} 1\n", 100 + all.tasks.count()));
}

}  // namespace allot::agent
