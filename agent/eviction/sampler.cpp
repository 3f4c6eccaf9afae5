#include "agent/eviction/sampler.h"

#include "agent/enforcement/slice_limits.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::agent {
namespace {

Amount number_in(const OpenFile& file) {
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
  const bool late = id && !charged_.descriptor() && path_exists(cgroup.file("memory.current"));
  if (slice == slice_ && id == slice_id_ && !late) return false;
  slice_ = slice;
  slice_id_ = id;
  charged_ = OpenFile{cgroup.file("memory.current")};
  tasks_ = OpenFile{cgroup.file("pids.current")};
  return true;
}

Counters Sampler::read_counters() const {
  return {number_in(charged_),
          cgroups::keyed_amount(meminfo_.read(), "MemAvailable").value_or(Amount{}),
          number_in(tasks_), machine_.disk_space(state_dir_)};
}

Sample Sampler::read(const Capacity& capacity, const EvictionRules& rules) const {
  Sample sample;
  if (slice_id_) {
    sample.slice = machine_.cgroup(slice_).memory_use();
    sample.slice_tasks = machine_.cgroup(slice_).amount("pids.current");
  }
  read_memory(capacity, rules, sample);
  const auto most = capacity.resources.find(kPid);
  const auto bound = capacity.bounded_by.find(kPid);
  const auto tasks = bound == capacity.bounded_by.end()
                         ? machine_.tasks()
                         : cgroups::Cgroup{bound->second}.amount("pids.current");
  if (most != capacity.resources.end() && tasks) {
    sample.machine[kPidAvailable] = {most->second.value, most->second.value - *tasks};
  }
  return sample;
}

void Sampler::read_memory(const Capacity& capacity, const EvictionRules& rules,
                          Sample& sample) const {
  const cgroups::MemoryInfo memory = machine_.memory();
  if (!memory.available || *memory.available > memory.total) return;
  const Amount whole = capacity.resources.at(kMemory).value;
  Amount available = std::min(*memory.available, whole);
  if (const auto bound = capacity.bounded_by.find(kMemory); bound != capacity.bounded_by.end()) {
    const auto used = cgroups::Cgroup{bound->second}.working_memory();
    if (!used) return;
    available = std::min(available, whole - *used);
  }
  sample.memory_in_use = whole - available;

  // MemAvailable counts the cache that MemoryMin keeps for the system, though the kernel would kill
  // rather than take it. So the threshold is also met when all else is down to what the kernel
  // keeps free for itself, and no sooner: that would deny workloads part of allocatable.
  const auto hard = rules.hard.find(kMemoryAvailable);
  if (hard != rules.hard.end() && sample.slice && !memory.free_or_cache.is_zero()) {
    const Amount threshold = hard->second.value.of(whole);
    const Amount kept_free =
        (1_KiB).scaled(cgroups::read_amount(machine_.path("/proc/sys/vm/min_free_kbytes"))
                           .value_or(Amount{})
                           .count(),
                       1);
    const Amount danger = std::min(threshold, kept_free + 32_MiB);
    available =
        std::min(available, memory.free_or_cache - protected_cache() + (threshold - danger));
  }
  sample.machine[kMemoryAvailable] = {whole, available};
}

Amount Sampler::protected_cache() const {
  const cgroups::Cgroup system = machine_.cgroup(kSystemCgroup);
  const auto use = system.memory_use();
  if (!use) return {};
  return std::min(use->charged, system.amount("memory.min").value_or(Amount{})) - use->usage;
}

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
  // One reading rules most cases out.
  if (machine_.cgroup(slice_).memory_stall("some").value_or(0) < 1) return std::nullopt;
  std::optional<double> worst;
  for (const Workload& workload : workloads) {
    const auto stall = machine_.cgroup(workload.cgroup).memory_stall("full");
    if (stall > worst && !is_at_own_limit(workload.cgroup)) worst = stall;
  }
  return worst;
}

}  // namespace allot::agent
