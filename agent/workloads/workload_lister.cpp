#include "agent/workloads/workload_lister.h"

#include "agent/workloads/requests.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::agent {
namespace {

// A user can make cgroups without end inside their own manager. Anything deeper than this counts
// as one workload, and so does a manager with more cgroups than this.
constexpr int kDeepestSlice = 12;
constexpr Amount kMostUserCgroups{1000};
// A user's manager needs far less than this. Above it, other work has been put beside the manager.
constexpr Amount kLargestManager = 100_MiB;

// A protection of "infinity" counts as what the cgroup uses now, not as the whole node.
CgroupNode read_protection(const cgroups::Cgroup& cgroup) {
  CgroupNode node{.min = cgroup.amount("memory.min").value_or(Amount{})};
  node.protection = std::max(node.min, cgroup.amount("memory.low").value_or(Amount{}));
  if (node.protection.is_unlimited())
    node.protection = cgroup.amount("memory.current").value_or(Amount{});
  return node;
}

// Some container runtimes put a container's settings on a child of its unit's cgroup. A child that
// belongs to someone other than the unit's owner does not count, or a service could raise its own
// request.
Amount protection_of_children(const cgroups::Cgroup& unit) {
  Amount sum;
  for (const cgroups::Cgroup& child : unit.children()) {
    if (child.owner("memory.low") == unit.owner("memory.low"))
      sum += read_protection(child).protection;
  }
  return sum;
}

std::optional<uid_t> user_of_manager(std::string_view unit) {
  const auto parts = split(unit, "@.");
  if (parts.size() != 3 || !unit.starts_with("user@") || parts[2] != "service") return std::nullopt;
  return to_number<uid_t>(parts[1]);
}

// Whether all the memory of a cgroup that a user controls can be traced to its children. If not,
// the cgroup is one workload, so that turning a controller off hides nothing.
bool is_divided_into_children(const cgroups::Cgroup& cgroup) {
  const auto controllers = read_if_present(cgroup.file("cgroup.subtree_control"));
  if (controllers && controllers->find("memory") == std::string::npos) return false;
  const std::string stat = read_if_present(cgroup.file("cgroup.stat")).value_or("");
  return cgroups::keyed_amount(stat, "nr_descendants") <= kMostUserCgroups &&
         read_if_present(cgroup.file("cgroup.procs")).value_or("").empty();
}

std::string unit_of_cgroup(const std::string& path) {
  // A user chooses these names, and they end up in logs, terminals and JSON.
  std::string unit{name_of(path)};
  for (char& letter : unit) letter = letter > ' ' && letter <= '~' ? letter : '?';
  // systemd puts "_" before a name that could clash with a controller's files.
  if (unit.starts_with('_')) unit.erase(0, 1);
  return unit;
}

void measure(const cgroups::Cgroup& cgroup, CgroupNode& node, Workload& workload) {
  if (const auto tasks = cgroup.amount("pids.current")) workload.usage[kPid] = *tasks;
  const auto use = cgroup.memory_use();
  if (!use && cgroup.is_populated()) throw failure("{} has no memory controller", cgroup.folder());
  if (!use) return;  // It has just ended.
  node.use = *use;
  workload.usage[kMemory] = use->working();
  workload.memory_cache = use->cache + use->hugetlb;
  workload.memory_peak = cgroup.amount("memory.peak").value_or(Amount{});
}

}  // namespace

WorkloadLister::WorkloadLister(cgroups::Machine machine, std::string cgroup,
                               std::function<void(const std::string&)> on_folder)
    : machine_(std::move(machine)), cgroup_(std::move(cgroup)), on_folder_(std::move(on_folder)) {}

SliceContents WorkloadLister::scan(Detail detail) {
  detail_ = detail;
  read_error_.reset();
  unreadable_.clear();
  CgroupNode slice;
  if (on_folder_) on_folder_(machine_.cgroup(cgroup_).folder());
  read_children({.path = cgroup_, .inherits_min = true}, slice);
  cached_requests_ = std::exchange(next_cached_requests_, {});

  const bool shares = machine_.cgroup_options().shares_protection;
  SliceContents contents{.read_error = read_error_};
  if (!std::ranges::all_of(slice.children, &Amount::is_zero, &CgroupNode::min))
    contents.pinned_cache = count_pinned_cache(slice, shares);
  contents.workloads = workloads_with_requests(std::move(slice), shares);
  contents.workloads.insert(contents.workloads.end(), unreadable_.begin(), unreadable_.end());
  last_found_ = contents.workloads;
  for (Workload& workload : last_found_) workload.usage.clear();
  return contents;
}

// A workload that cannot be read has not ended. It keeps its request while its cgroup exists.
void WorkloadLister::keep_unreadable(const std::string& path, CgroupNode& parent) {
  for (const Workload& known : last_found_) {
    if (!is_within(known.cgroup, path) || machine_.cgroup(known.cgroup).id() != known.id) continue;
    unreadable_.push_back(known);
    parent.unreadable_requests += amount_of(known.declared.resources, kMemory);
  }
}

bool WorkloadLister::note_error(const std::function<void()>& read) {
  const Outcome error = outcome_of(read);
  if (error && !read_error_) read_error_ = printable(error->what(), 400);
  return !error;
}

void WorkloadLister::read_children(const Place& place, CgroupNode& node) {
  const std::string folder = machine_.cgroup(place.path).folder();
  for (const std::string& name : list_folder(folder, Entries::kFolders)) {
    const std::string path = place.path + "/" + name;
    const bool is_read = note_error([&] {
      auto child = read_child({path, place.depth + 1, place.user, place.inherits_min});
      if (child) node.children.push_back(std::move(*child));
    });
    if (!is_read) keep_unreadable(path, node);
  }
}

std::optional<CgroupNode> WorkloadLister::read_child(const Place& place) {
  const std::string_view name = name_of(place.path);
  const auto manager = place.user ? std::nullopt : user_of_manager(name);
  if (manager || (name.ends_with(".slice") && place.depth <= kDeepestSlice)) {
    const cgroups::Cgroup cgroup = machine_.cgroup(place.path);
    if (on_folder_) on_folder_(cgroup.folder());
    if ((!manager && !place.user) || is_divided_into_children(cgroup))
      return read_branch(place, manager);
  }
  // Below a user's manager every cgroup is a workload, unit or not, except for the manager's own.
  if (!place.user && !name.ends_with(".service") && !name.ends_with(".scope")) return std::nullopt;
  const bool is_managers_own = place.user && name == "init.scope" &&
                               user_of_manager(name_of(parent_of(place.path))) == place.user;
  if (is_managers_own && machine_.cgroup(place.path).working_memory() <= kLargestManager)
    return std::nullopt;
  return read_workload(place);
}

CgroupNode WorkloadLister::read_branch(Place place, std::optional<uid_t> manager) {
  const cgroups::Cgroup cgroup = machine_.cgroup(place.path);
  CgroupNode node = read_protection(cgroup);
  node.is_user_manager = manager.has_value();
  if (manager) place.user = manager;
  if (place.depth == 1) place.inherits_min = !node.min.is_zero();
  if (place.inherits_min && detail_ == Detail::kUsage)
    node.use = cgroup.memory_use().value_or(cgroups::MemoryUse{});
  read_children(place, node);
  return node;
}

std::optional<CgroupNode> WorkloadLister::read_workload(const Place& place) {
  const cgroups::Cgroup cgroup = machine_.cgroup(place.path);
  const auto id = cgroup.id();
  if (!id || !cgroup.is_populated()) return std::nullopt;
  const std::string unit = unit_of_cgroup(place.path);
  Workload workload{
      .id = *id, .name = unit, .unit = unit, .cgroup = place.path, .manager = place.user};

  const auto known = cached_requests_.find(*id);
  const auto declared = known != cached_requests_.end() ? known->second
                        : place.user                    ? std::nullopt
                                                        : read_requests(machine_.path(""), unit);
  CgroupNode node;
  if (declared) {
    workload.name = workload_name(unit);
    workload.declared = next_cached_requests_[*id] = *declared;
    if (detail_ == Detail::kUsage) node.min = cgroup.amount("memory.min").value_or(Amount{});
  } else {
    // The memory request of any other unit is its MemoryLow or MemoryMin.
    node = read_protection(cgroup);
    Amount request = node.protection;
    if (request.is_zero()) note_error([&] { request = protection_of_children(cgroup); });
    if (!request.is_zero()) workload.declared.resources[kMemory] = request;
  }
  if (detail_ == Detail::kUsage) note_error([&] { measure(cgroup, node, workload); });
  node.workload = std::move(workload);
  return node;
}

Resources total_requests(const std::vector<Workload>& workloads) {
  Resources total{{kPods, Amount{}}};
  for (const Workload& workload : workloads) {
    add_to(total, workload.declared.resources);
    total[kPods] += Amount{workload.replicas.value_or(1)};
  }
  return total;
}

Amount total_usage(const std::vector<Workload>& workloads, const std::string& resource) {
  Amount sum;
  for (const Workload& workload : workloads) sum += amount_of(workload.usage, resource);
  return sum;
}

Amount counted_as_unowned(Amount measured, bool is_scan_whole, Amount counted_before) {
  const Amount counted = is_scan_whole ? measured : std::min(measured, counted_before);
  return counted < kLeastUnowned ? Amount{} : counted;
}

}  // namespace allot::agent
