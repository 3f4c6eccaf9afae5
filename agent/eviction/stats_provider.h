#pragma once

#include "agent/eviction/memory_event_watch.h"
#include "agent/eviction/sampler.h"
#include "agent/eviction/workload_scanner.h"

namespace allot::agent {

struct StatsTarget {
  std::string slice{};  // its cgroup
  bool scans = false;   // whether its workloads are measured one by one, and its events are watched
  Capacity capacity{};
};

// Eviction's only view of the node. It offers three readings, each costlier than the one before:
// a few counters, a sample of the machine and the slice, and a scan of every workload.
class StatsProvider {
 public:
  StatsProvider(EventLoop& loop, const cgroups::Machine& machine, ScratchDirectories& scratch,
                const std::string& state_dir);

  // Workloads have come or gone, or their scratch directories have been measured.
  Action on_workloads_changed;
  // systemd has made or removed the slice's cgroup, or a parent of it.
  Action on_slice_replaced;
  // The slice has reached MemoryHigh or MemoryMax. Returns how long to ignore further events.
  std::function<Duration()> on_memory_event;

  const cgroups::Machine& machine() const { return machine_; }
  const std::string& state_dir() const { return state_dir_; }
  const StatsTarget& target() const { return target_; }
  void set_target(StatsTarget target) { target_ = std::move(target); }
  // Opens the slice's files again if its cgroup is a new one, or with `force`. Returns whether it
  // did.
  bool open_slice(bool force);

  Counters read_counters();
  // It uses the disk's figures from the last `read_counters`. `workloads` are those of the last
  // scan.
  Sample sample(const EvictionRules& rules, const std::vector<Workload>& workloads);
  // False while allot only reports, or if the slice could not be opened.
  bool can_scan() const { return scanner_.has_value(); }
  // A scan takes time, so it also replaces `latest` with a sample that agrees with it.
  std::vector<Workload> scan(const EvictionRules& rules, const std::vector<Workload>& workloads,
                             Sample& latest);

  bool is_scan_outdated(const Sample& latest, Amount resolution) const {
    return scanner_ && scanner_->is_outdated(latest, resolution);
  }
  // Scans are spaced out, so that they take only a small share of the time.
  Duration until_next_scan() const { return scanner_ ? scanner_->until_next_scan() : Duration{}; }
  Amount pinned_cache() const { return scanner_ ? scanner_->pinned_cache() : Amount{}; }
  // Marks the disk's figures as out of date, so that they cannot cause a second eviction.
  void invalidate_disk() {
    if (scanner_) scanner_->invalidate_disk();
  }

 private:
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
  std::optional<double> stall_;
  Instant stall_read_at_;
};

}  // namespace allot::agent
