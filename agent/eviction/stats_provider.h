#pragma once

#include "agent/eviction/memory_event_watch.h"
#include "agent/eviction/sampler.h"
#include "agent/eviction/workload_scanner.h"

namespace allot::agent {

struct StatsTarget {
  std::string slice{};  // the cgroup path of the slice to measure
  bool scans = false;   // whether its workloads are measured one by one, and its events are watched
  Capacity capacity{};
};

// Eviction's only view of the node. It offers three readings, each costlier than the one before:
// a few counters, a sample of the machine and the slice, and a scan of every workload.
class StatsProvider {
 public:
  StatsProvider(EventLoop& loop, const cgroups::Machine& machine, ScratchDirectories& scratch,
                const std::string& state_dir);

  // Runs when workloads have come or gone, or their scratch directories have been measured.
  Action on_workloads_changed;
  // Runs when the slice's cgroup, or a parent of it, has been created or removed.
  Action on_slice_replaced;
  // Runs when the slice has reached MemoryHigh or MemoryMax. Returns how long to ignore further
  // events.
  std::function<Duration()> on_memory_event;

  const cgroups::Machine& machine() const { return machine_; }
  const std::string& state_dir() const { return state_dir_; }
  const StatsTarget& target() const { return target_; }
  void set_target(StatsTarget target) { target_ = std::move(target); }
  // Opens the slice's files again if its cgroup is a new one, or with `force`. Returns whether it
  // did.
  bool open_slice(bool force);

  Counters read_counters();
  // Takes a sample. Call `read_counters` first, since only that reads the disk's free space.
  // `workloads` are those of the last scan.
  Sample sample(const EvictionRules& rules, const std::vector<Workload>& workloads);
  // False while allot only reports, or if the slice could not be opened.
  bool can_scan() const { return scanner_.has_value(); }
  // Measures every workload. That takes time, so it then replaces `latest` with a new sample, which
  // keeps the lower of the two readings of the slice's memory.
  std::vector<Workload> scan(const EvictionRules& rules, const std::vector<Workload>& workloads,
                             Sample& latest);

  bool is_scan_outdated(const Sample& latest, Amount resolution) const {
    return scanner_ && scanner_->is_outdated(latest, resolution);
  }
  // How long until the next routine scan is allowed. The pause limits the CPU time that scans take.
  Duration until_next_scan() const { return scanner_ ? scanner_->until_next_scan() : Duration{}; }
  Amount pinned_cache() const { return scanner_ ? scanner_->pinned_cache() : Amount{}; }
  // Why the last scan could not read some workload, if it could not.
  std::optional<std::string> read_error() const {
    return scanner_ ? scanner_->read_error() : std::nullopt;
  }
  // Marks the disk's figures as out of date, so that they cannot cause a second eviction.
  void invalidate_disk() {
    if (scanner_) scanner_->invalidate_disk();
  }

 private:
  void add_scanners_figures(Sample& sample);

  EventLoop& loop_;
  cgroups::Machine machine_;
  ScratchDirectories& scratch_;
  std::string state_dir_;
  StatsTarget target_;
  Sampler sampler_;
  std::optional<WorkloadScanner> scanner_;
  std::optional<MemoryEventWatch> memory_events_;
  FolderWatch parents_;
  cgroups::DiskSpace disk_;
  std::optional<Stall> stall_;
  Instant stall_read_at_;
};

}  // namespace allot::agent
