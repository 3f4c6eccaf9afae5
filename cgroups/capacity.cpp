#include "cgroups/capacity.h"

#include "lib/errors/error.h"
#include "lib/files/files.h"

namespace allot::cgroups {

AncestorCgroups::AncestorCgroups(const Machine& machine, const std::string& within)
    : root_(machine.path("")) {
  const std::vector<Mount> mounts = machine.mounts();
  const std::string own = read_if_present(machine.path("/proc/self/cgroup")).value_or("");
  bool found = false;
  for (const char* controller : {"memory", "cpu", "cpuset", "pids", "hugetlb"}) {
    const auto top = find_hierarchy(mounts, controller);
    if (!top) continue;
    std::string path = within == "self" ? cgroup_of(own, controller).value_or("/") : within;
    if (within != "self" && path.starts_with(top->mount_point + "/")) {
      path.erase(0, top->mount_point.size());
    }
    const auto place = path == "/" ? top : locate_cgroup(mounts, controller, path);
    if (!place || !path_exists(machine.path(place->mount_point + place->path))) {
      if (std::string_view(controller) == "memory") {
        warning_ =
            fmt::format("the cgroup {} is not visible, so its limits are unknown", quote(path));
      }
      if (!place) continue;
    } else {
      found = true;
    }
    for (std::string below = place->path;; below.erase(below.rfind('/'))) {
      chains_[controller].emplace_back(machine.path(place->mount_point + below));
      if (below.empty()) break;
    }
  }
  if (!found && within != "self" && within != "/") {
    throw bad_input("--within-cgroup: there is no cgroup {}; give a path as in /proc/PID/cgroup",
                    quote(within));
  }
}

void AncestorCgroups::cap_capacity(Capacity& capacity) const {
  const auto lower = [&](const std::string& name, const char* controller, const auto& read) {
    const auto chain = chains_.find(controller);
    if (chain == chains_.end()) return;
    for (const Cgroup& cgroup : chain->second) {
      const Amount limit = read(cgroup).value_or(Amount::unlimited());
      const auto known = capacity.resources.find(name);
      if (limit < (known == capacity.resources.end() ? Amount::unlimited() : known->second.value)) {
        capacity.resources[name] = {limit, "cgroup " + cgroup.folder().substr(root_.size())};
        capacity.bounded_by[name] = cgroup.folder();
      }
    }
  };
  lower(kMemory, "memory", [](const Cgroup& cgroup) { return cgroup.memory_limit(); });
  lower(kPid, "pids", [](const Cgroup& cgroup) { return cgroup.amount("pids.max"); });
  lower(kCpu, "cpu", [](const Cgroup& cgroup) { return cgroup.cpu_quota(); });
  lower(kCpu, "cpuset", [&](const Cgroup& cgroup) {
    const CpuSet usable = intersection(capacity.cpus, cgroup.effective_cpus().value_or(CpuSet{}));
    if (!usable.empty()) capacity.cpus = usable;
    return std::optional{cpu_amount(capacity.cpus)};
  });
  for (const auto& [name, pool] : amounts_of(capacity.resources)) {
    if (!is_hugepages(name)) continue;
    const Amount size = parse_amount(kMemory, name.substr(name.find('-') + 1));
    lower(name, "hugetlb", [&](const Cgroup& cgroup) { return cgroup.hugepage_limit(size); });
  }
}

Capacity read_capacity(const Machine& machine, const AncestorCgroups& ancestors,
                       const std::string& state_dir) {
  const MemoryInfo memory = machine.memory();
  const auto [cpus, cpus_source, kind] = machine.online_cpus();
  Capacity capacity{.resources = machine.hugepages(), .cpus = cpus, .kernel_memory = memory.kernel};
  const Amount pools = hugepage_total(amounts_of(capacity.resources));
  capacity.resources[kCpu] = {cpu_amount(cpus), cpus_source};
  capacity.resources[kMemory] = {memory.total, "/proc/meminfo"};
  capacity.resources[kStorage] = {machine.disk_space(state_dir).bytes,
                                  "the filesystem of " + state_dir};
  if (const auto most = machine.tasks_max()) capacity.resources[kPid] = *most;
  ancestors.cap_capacity(capacity);
  capacity.sandboxed = !capacity.bounded_by.empty() && !machine.runs_systemd();
  if (capacity.resources[kMemory].value < memory.total) {
    capacity.memory_outside_pools = memory.total - pools;
  } else {
    capacity.kernel_reserve = machine.free_reserve(memory.total - pools) + memory.zfs.minimum;
  }
  if (machine.cgroup_options().charges_hugetlb) capacity.charged_hugepages = pools;
  return capacity;
}

}  // namespace allot::cgroups
