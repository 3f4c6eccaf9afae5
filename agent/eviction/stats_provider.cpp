#include "agent/eviction/stats_provider.h"

#include <sys/inotify.h>

#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::agent {

// Finding the worst stall reads a file of every workload.
constexpr Duration kBetweenStallReadings = std::chrono::seconds{1};

StatsProvider::StatsProvider(EventLoop& loop, const cgroups::Machine& machine,
                             ScratchDirectories& scratch, const std::string& state_dir)
    : loop_(loop),
      machine_(machine),
      scratch_(scratch),
      state_dir_(state_dir),
      sampler_(machine, state_dir),
      parents_(loop, IN_CREATE | IN_DELETE, [this](std::string_view name) {
        if (std::ranges::count(split(target_.slice, "/"), name) > 0) on_slice_replaced();
      }) {}

bool StatsProvider::open_slice(bool force) {
  const cgroups::Cgroup slice = machine_.cgroup(target_.slice);
  for (std::string path = target_.slice;
       target_.scans && path != "/" && (force || !slice.exists());) {
    parents_.add(machine_.cgroup(path = parent_of(path)).folder());
  }
  const bool failed_last_time = target_.scans && !memory_events_;
  if (!sampler_.open_slice(target_.slice) && !force && !failed_last_time) return false;
  scanner_.reset();
  memory_events_.reset();
  if (!target_.scans) return true;
  scanner_.emplace(loop_, machine_, target_.slice, scratch_, on_workloads_changed);
  memory_events_.emplace(loop_, slice, on_memory_event);
  return true;
}

Counters StatsProvider::read_counters() {
  const Counters counters = sampler_.read_counters();
  disk_ = counters.disk;
  return counters;
}

Sample StatsProvider::sample(const EvictionRules& rules, const std::vector<Workload>& workloads) {
  Sample sample = sampler_.read(target_.capacity, rules, loop_.now());
  if (sample.slice) sample.slice->usage += pinned_cache();
  if (!is_near_eviction_limit(rules, sample)) {
    stall_.reset();
  } else if (loop_.now() - stall_read_at_ >= kBetweenStallReadings) {
    const Stall last = std::exchange(stall_, sampler_.worst_stall(workloads)).value_or(Stall{});
    if (stall_)
      stall_->is_ongoing = stall_->workload == last.workload && stall_->total > last.total;
    stall_read_at_ = loop_.now();
  }
  sample.stall = stall_;
  add_scanners_figures(sample);
  return sample;
}

void StatsProvider::add_scanners_figures(Sample& sample) {
  if (target_.capacity.resources.contains(kStorage)) {
    const cgroups::DiskSpace disk = scanner_ ? scanner_->disk(disk_) : disk_;
    sample.machine[kDiskAvailable] = {disk.bytes, disk.bytes_available};
    if (!disk.inodes.is_zero()) sample.machine[kInodesFree] = {disk.inodes, disk.inodes_free};
  }
  if (scanner_) sample.scratch = scanner_->scratch_bytes();
  sample.is_disk_current = !scanner_ || scanner_->is_disk_current();
}

std::vector<Workload> StatsProvider::scan(const EvictionRules& rules,
                                          const std::vector<Workload>& workloads, Sample& latest) {
  std::vector<Workload> found = scanner_->scan(latest);
  // The lower of the slice's two readings is kept, so that only a shortage that is there both
  // before and after the scan can evict.
  const Sample before = latest;
  if (before.slice_memory() > rules.eviction_limit.value_or(Amount::unlimited())) {
    // Every moment counts now, so the machine is not read again.
    latest.slice = sampler_.read_slice_memory();
    if (latest.slice) latest.slice->usage += pinned_cache();
    add_scanners_figures(latest);
  } else {
    latest = sample(rules, workloads);
  }
  if (before.slice_memory() < latest.slice_memory()) latest.slice = before.slice;
  return found;
}

}  // namespace allot::agent
