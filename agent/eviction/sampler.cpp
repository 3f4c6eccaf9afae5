#include "agent/eviction/sampler.h"

#include "agent/enforcement/slice_limits.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::agent {
namespace {

constexpr Duration kOldestSystemReading = std::chrono::milliseconds{500};

Amount read_number(const OpenFile& file) {
  return Amount{to_number<std::int64_t>(trim(file.read())).value_or(0)};
}

bool is_near_its_limit(const cgroups::Cgroup& cgroup) {
  const Amount limit = std::min(cgroup.amount("memory.max").value_or(Amount::unlimited()),
                                cgroup.amount("memory.high").value_or(Amount::unlimited()));
  return cgroup.amount("memory.current").value_or(Amount{}) >= limit.percent(80);
}

void read_tripwire(const cgroups::Cgroup& slice, const cgroups::MemoryUse& use, Sample& sample) {
  const Amount current = use.charged + use.hugetlb;
  const Amount high = slice.amount("memory.high").value_or(Amount::unlimited());
  if (current + kTripwireSwing <= high) return;
  sample.above_tripwire = current - high;
  const std::string own = read_if_present(slice.file("memory.events.local")).value_or("");
  const std::string all = read_if_present(slice.file("memory.events")).value_or("");
  const auto count = [](const std::string& events, const char* key) {
    return cgroups::keyed_amount(events, key).value_or(Amount{});
  };
  sample.reclaim_attempts = {count(own, "high"), count(all, "high") + count(all, "max") -
                                                     count(own, "high") - count(own, "max")};
}

}  // namespace

Sampler::Sampler(cgroups::Machine machine, std::string state_dir)
    : machine_(std::move(machine)),
      state_dir_(std::move(state_dir)),
      meminfo_(machine_.path("/proc/meminfo")) {}

bool Sampler::open_slice(const std::string& slice) {
  const cgroups::Cgroup cgroup = machine_.cgroup(slice);
  const auto id = cgroup.id();
  // A slice gets its memory files a moment after its folder.
  const bool has_new_files =
      id && !charged_.descriptor() && path_exists(cgroup.file("memory.current"));
  if (slice == slice_ && id == slice_id_ && !has_new_files) return false;
  slice_ = slice;
  slice_id_ = id;
  charged_ = OpenFile{cgroup.file("memory.current")};
  tasks_ = OpenFile{cgroup.file("pids.current")};
  return true;
}

Counters Sampler::read_counters() {
  // The ZFS cache gives way as programs grow, so MemAvailable alone would not show their growth.
  const auto available = has_zfs_ ? machine_.memory().available
                                  : cgroups::keyed_amount(meminfo_.read(), "MemAvailable");
  return {read_number(charged_), available.value_or(Amount{}), read_number(tasks_),
          machine_.disk_space(state_dir_)};
}

std::optional<cgroups::MemoryUse> Sampler::read_slice_memory() const {
  return slice_id_ ? machine_.cgroup(slice_).memory_use() : std::nullopt;
}

Sample Sampler::read(const Capacity& capacity, const EvictionRules& rules, Instant now) {
  if (!system_read_at_ || now - *system_read_at_ >= kOldestSystemReading) {
    const cgroups::Cgroup system = machine_.cgroup(kSystemCgroup);
    system_use_ = system.memory_use().value_or(cgroups::MemoryUse{});
    system_min_ = system.amount("memory.min").value_or(Amount{});
    system_read_at_ = now;
  }
  Sample sample{.slice = read_slice_memory()};
  if (slice_id_) sample.slice_tasks = machine_.cgroup(slice_).amount("pids.current");
  if (sample.slice && rules.has_tripwire &&
      sample.slice->charged + kTripwireSwing > rules.eviction_limit)
    read_tripwire(machine_.cgroup(slice_), *sample.slice, sample);
  read_memory(capacity, rules, sample);
  const auto limit = capacity.resources.find(kPid);
  const auto bound = capacity.bounded_by.find(kPid);
  const auto tasks = bound == capacity.bounded_by.end()
                         ? machine_.tasks()
                         : cgroups::Cgroup{bound->second}.amount("pids.current");
  if (limit != capacity.resources.end() && tasks) {
    sample.machine[kPidAvailable] = {limit->second.value, limit->second.value - *tasks};
  }
  return sample;
}

// Computes the machine's memory.available signal, or leaves it out if the readings are missing or
// impossible. It starts from MemAvailable. If an enclosing cgroup bounds the capacity, as in a
// container, no more is available than that cgroup has left.
void Sampler::read_memory(const Capacity& capacity, const EvictionRules& rules, Sample& sample) {
  const cgroups::MemoryInfo memory = machine_.memory();
  has_zfs_ = !memory.zfs.minimum.is_zero();
  if (!memory.available || *memory.available > memory.total) return;
  const Amount total = capacity.resources.at(kMemory).value;
  Amount available = std::min(*memory.available, total);
  Amount unusable = memory.unusable(capacity.kernel_reserve - memory.zfs.minimum) -
                    hugepage_total(amounts_of(capacity.resources));
  if (const auto bound = capacity.bounded_by.find(kMemory); bound != capacity.bounded_by.end()) {
    const auto used = cgroups::Cgroup{bound->second}.working_memory();
    if (!used) return;
    available = std::min(available, total - *used);
    unusable = *used;
  }
  sample.memory_in_use = total - available;
  sample.machine[kMemoryAvailable] = {total, available};

  // MemAvailable includes the page cache that system.slice's MemoryMin protects, but the kernel
  // would run the OOM killer rather than reclaim that. Half of the threshold is set aside for it
  // (see system_protection.h). Any more, as under an administrator's own MemoryMin, is in use.
  const Amount threshold = threshold_level(rules.hard, kMemoryAvailable, total);
  const Amount harmless = system_use_.resident() + threshold.percent(50);
  const Amount pinned = std::min(system_use_.charged, system_min_) - harmless;
  sample.is_system_overprotected = system_min_ > std::max(harmless, kAgentMemoryMin);
  const Amount in_slice = sample.slice.value_or(cgroups::MemoryUse{}).resident();
  sample.system = {unusable - in_slice + pinned, system_use_.resident()};
  if (!sample.slice) return;

  // MemAvailable is a cautious estimate. While the system fits within its reservation, the
  // workloads can have all of allocatable, so the signal must not meet its threshold before they
  // do.
  const bool system_fits = sample.system->outside <= rules.reserved_memory;
  const Amount promised = rules.allocatable_memory + threshold - in_slice;
  sample.machine[kMemoryAvailable].available =
      std::max(available - pinned, system_fits ? promised : Amount{});
}

// Whether the cgroup, a child of it, or a parent below the workload slice uses 80% of its own
// memory limit. Some container runtimes set the limit on a child.
bool Sampler::is_at_own_limit(const std::string& cgroup) const {
  for (std::string path = cgroup; path.size() > slice_.size(); path = parent_of(path)) {
    if (is_near_its_limit(machine_.cgroup(path))) return true;
  }
  return std::ranges::any_of(machine_.cgroup(cgroup).children(), is_near_its_limit);
}

std::optional<Stall> Sampler::worst_stall(const std::vector<Workload>& workloads) const {
  // If hardly anything in the slice stalls, there is no need to read each workload.
  const auto whole = machine_.cgroup(slice_).memory_stall("some");
  if (!whole || whole->percent < 1) return std::nullopt;
  std::optional<Stall> worst;
  for (const Workload& workload : workloads) {
    // A workload that cannot be read is left out. The scan reports it.
    outcome_of([&] {
      const auto own = machine_.cgroup(workload.cgroup).memory_stall("full");
      if (own && own->percent > worst.value_or(Stall{}).percent &&
          !is_at_own_limit(workload.cgroup))
        worst = {own->percent, workload.id, own->total};
    });
  }
  return worst;
}

}  // namespace allot::agent
