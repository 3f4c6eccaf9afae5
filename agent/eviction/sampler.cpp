#include "agent/eviction/sampler.h"

#include "agent/enforcement/slice_limits.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::agent {
namespace {

Amount read_number(const OpenFile& file) {
  return Amount{to_number<std::int64_t>(trim(file.read())).value_or(0)};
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

Counters Sampler::read_counters() const {
  return {read_number(charged_),
          cgroups::keyed_amount(meminfo_.read(), "MemAvailable").value_or(Amount{}),
          read_number(tasks_), machine_.disk_space(state_dir_)};
}

Sample Sampler::read(const Capacity& capacity, const EvictionRules& rules) const {
  Sample sample;
  if (slice_id_) {
    sample.slice = machine_.cgroup(slice_).memory_use();
    sample.slice_tasks = machine_.cgroup(slice_).amount("pids.current");
  }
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
void Sampler::read_memory(const Capacity& capacity, const EvictionRules& rules,
                          Sample& sample) const {
  const cgroups::MemoryInfo memory = machine_.memory();
  if (!memory.available || *memory.available > memory.total) return;
  const Amount total = capacity.resources.at(kMemory).value;
  Amount available = std::min(*memory.available, total);
  if (const auto bound = capacity.bounded_by.find(kMemory); bound != capacity.bounded_by.end()) {
    const auto used = cgroups::Cgroup{bound->second}.working_memory();
    if (!used) return;
    available = std::min(available, total - *used);
  }
  sample.memory_in_use = total - available;

  // MemAvailable includes the page cache that system.slice's MemoryMin protects, but the kernel
  // would run the OOM killer rather than reclaim that. Simply subtracting it would deny the
  // workloads part of allocatable. So the signal is capped such that it reaches the threshold just
  // when the unprotected memory, free or cached, is down to min_free_kbytes plus 32Mi.
  //
  // For example, with a threshold of 500Mi and min_free_kbytes at 68Mi, the signal is at most the
  // unprotected memory plus 400Mi. It meets the threshold when less than 100Mi of that is left.
  const auto hard = rules.hard.find(kMemoryAvailable);
  if (hard != rules.hard.end() && sample.slice && !memory.free_or_cache.is_zero()) {
    const Amount threshold = hard->second.value.of(total);
    const Amount min_free =
        (1_KiB).scaled(cgroups::read_amount(machine_.path("/proc/sys/vm/min_free_kbytes"))
                           .value_or(Amount{})
                           .count(),
                       1);
    const Amount kernel_reserve = std::min(threshold, min_free + 32_MiB);
    available = std::min(available,
                         memory.free_or_cache - protected_cache() + (threshold - kernel_reserve));
  }
  sample.machine[kMemoryAvailable] = {total, available};
}

// The page cache of system.slice that its memory.min keeps from being reclaimed.
Amount Sampler::protected_cache() const {
  const cgroups::Cgroup system = machine_.cgroup(kSystemCgroup);
  const auto use = system.memory_use();
  if (!use) return {};
  return std::min(use->charged, system.amount("memory.min").value_or(Amount{})) - use->usage;
}

// Whether the cgroup, or a parent below the workload slice, uses 80% of its own memory limit.
bool Sampler::is_at_own_limit(const std::string& cgroup) const {
  for (std::string path = cgroup; path.size() > slice_.size(); path = parent_of(path)) {
    const cgroups::Cgroup own = machine_.cgroup(path);
    const Amount limit = std::min(own.amount("memory.max").value_or(Amount::unlimited()),
                                  own.amount("memory.high").value_or(Amount::unlimited()));
    if (own.amount("memory.current").value_or(Amount{}) >= limit.percent(80)) return true;
  }
  return false;
}

std::optional<double> Sampler::worst_stall(const std::vector<Workload>& workloads) const {
  // If hardly anything in the slice stalls, there is no need to read each workload.
  if (machine_.cgroup(slice_).memory_stall("some").value_or(0) < 1) return std::nullopt;
  std::optional<double> worst;
  for (const Workload& workload : workloads) {
    const auto stall = machine_.cgroup(workload.cgroup).memory_stall("full");
    if (stall > worst && !is_at_own_limit(workload.cgroup)) worst = stall;
  }
  return worst;
}

}  // namespace allot::agent
