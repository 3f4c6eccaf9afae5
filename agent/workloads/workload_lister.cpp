#include "agent/workloads/workload_lister.h"

#include "agent/workloads/requests.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::agent {
namespace {

// A user can nest cgroups without end inside their own manager. Anything deeper than this counts
// as one workload.
constexpr int kDeepestSlice = 12;

Amount protection_of(const cgroups::Cgroup& cgroup) {
  return std::max(cgroup.amount("memory.low").value_or(Amount{}),
                  cgroup.amount("memory.min").value_or(Amount{}));
}

std::optional<uid_t> user_of_manager(std::string_view unit) {
  const auto parts = split(unit, "@.");
  if (parts.size() != 3 || !unit.starts_with("user@") || parts[2] != "service") return std::nullopt;
  return to_number<uid_t>(parts[1]);
}

bool has_own_processes(const cgroups::Cgroup& cgroup) {
  return !read_if_present(cgroup.file("cgroup.procs")).value_or("").empty();
}

void measure(const cgroups::Cgroup& cgroup, Workload& workload) {
  if (const auto use = cgroup.memory_use()) {
    workload.usage[kMemory] = use->usage - use->dirty;
    if (const Amount least = cgroup.amount("memory.min").value_or(Amount{}); !least.is_zero()) {
      workload.memory_pinned = std::min(use->charged, least) - workload.usage[kMemory];
      workload.usage[kMemory] += *workload.memory_pinned;
    }
    workload.memory_cache = use->charged - workload.usage[kMemory];
    workload.memory_peak = cgroup.amount("memory.peak").value_or(Amount{});
  }
  if (const auto tasks = cgroup.amount("pids.current")) workload.usage[kPid] = *tasks;
}

}  // namespace

WorkloadLister::WorkloadLister(cgroups::Machine machine, std::string cgroup,
                               std::function<void(const std::string&)> on_folder)
    : machine_(std::move(machine)), cgroup_(std::move(cgroup)), on_folder_(std::move(on_folder)) {}

std::vector<Workload> WorkloadLister::scan(Detail detail) {
  detail_ = detail;
  found_.clear();
  scan_folder(cgroup_, std::nullopt, 0);
  cached_requests_ = std::exchange(next_cached_requests_, {});
  return std::move(found_);
}

void WorkloadLister::scan_folder(const std::string& path, const std::optional<UserManager>& user,
                                 int depth) {
  const cgroups::Cgroup parent = machine_.cgroup(path);
  if (on_folder_) on_folder_(parent.folder());
  for (const std::string& name : list_folder(parent.folder(), Entries::kFolders)) {
    const std::string child = std::string(path).append("/").append(name);
    const auto uid = user ? std::nullopt : user_of_manager(name);
    if (uid) {
      scan_folder(child, UserManager{*uid, protection_of(machine_.cgroup(child))}, depth + 1);
    } else if (name.ends_with(".slice") && depth < kDeepestSlice &&
               !(user && has_own_processes(machine_.cgroup(child)))) {
      scan_folder(child, user, depth + 1);
    } else if (user ? name != "init.scope" || user_of_manager(name_of(path)) != user->uid
                    : name.ends_with(".service") || name.ends_with(".scope")) {
      // Below a user's manager every cgroup is a workload, unit or not, except for the manager's
      // own init.scope.
      add(child, user);
    }
  }
}

void WorkloadLister::add(const std::string& path, const std::optional<UserManager>& user) {
  const cgroups::Cgroup cgroup = machine_.cgroup(path);
  const auto id = cgroup.id();
  if (!id || !cgroup.is_populated()) return;
  // A user chooses these names, and they end up in logs, terminals and JSON.
  std::string unit{name_of(path)};
  for (char& letter : unit) letter = letter > ' ' && letter <= '~' ? letter : '?';
  // systemd puts "_" before a name that could clash with a controller's files.
  if (unit.starts_with('_')) unit.erase(0, 1);
  Workload workload{.id = *id, .name = unit, .unit = unit, .cgroup = path};
  if (user) workload.manager = user->uid;

  const auto known = cached_requests_.find(*id);
  const auto declared = known != cached_requests_.end() ? known->second
                        : user                          ? std::nullopt
                                                        : read_requests(machine_.path(""), unit);
  if (declared) {
    workload.name = workload_name(unit);
    workload.declared = next_cached_requests_[*id] = *declared;
  } else {
    // The memory request of any other unit is its MemoryLow or MemoryMin. As in the kernel, a
    // user's unit has no more protection than the user's manager was given.
    Amount request = std::min(protection_of(cgroup), user ? user->protection : Amount::unlimited());
    // A protection of "infinity" counts as a request for what the unit uses now, not for the whole
    // node.
    if (request.is_unlimited()) request = cgroup.amount("memory.current").value_or(Amount{});
    if (!request.is_zero()) workload.declared.resources[kMemory] = request;
  }
  if (detail_ == Detail::kUsage) measure(cgroup, workload);
  found_.push_back(std::move(workload));
}

Resources total_requests(const std::vector<Workload>& workloads) {
  Resources total{{kPods, Amount{}}};
  for (const Workload& workload : workloads) {
    add_to(total, workload.declared.resources);
    total[kPods] += Amount{workload.replicas.value_or(1)};
  }
  return total;
}

}  // namespace allot::agent
