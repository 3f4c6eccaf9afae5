#pragma once

#include "agent/eviction/sample.h"
#include "agent/workloads/scratch_directories.h"
#include "agent/workloads/workload_lister.h"
#include "lib/event/folder_watch.h"

namespace allot::agent {

// Measures each workload of one slice, with its scratch directory, and knows when that is due.
class WorkloadScanner {
 public:
  // `on_change` runs when workloads have come or gone, or their scratch space has been measured.
  WorkloadScanner(EventLoop& loop, const cgroups::Machine& machine, const std::string& slice,
                  ScratchDirectories& scratch, Action on_change);

  // Whether the last scan no longer describes the slice.
  bool is_outdated(const Sample& sample, Amount resolution) const;
  Duration until_next_scan() const { return std::max(next_scan_at_ - loop_.now(), Duration{}); }
  // Measures every workload. The slice's usage in `sample` includes `pinned_cache`, so that is
  // updated to the newly measured amount.
  std::vector<Workload> scan(Sample& sample);

  // The disk's space as of the last measurement of the scratch directories, so that it agrees with
  // their sizes, or `present` if there is no measurement. Directories that are being removed count
  // as free. If `present` differs by more than noise, a new measurement is scheduled.
  cgroups::DiskSpace disk(const cgroups::DiskSpace& present);
  const std::optional<std::string>& read_error() const { return read_error_; }
  // Page cache that a MemoryMin in the slice keeps from being reclaimed.
  Amount pinned_cache() const { return pinned_.value_or(Amount{}); }
  Amount scratch_bytes() const { return scratch_bytes_; }
  void invalidate_disk() { ++invalidations_; }
  bool is_disk_current() const { return invalidations_ == invalidations_measured_; }

 private:
  void on_cgroups_changed();
  void measure_scratch();

  EventLoop& loop_;
  ScratchDirectories& scratch_;
  Action on_change_;
  CallbackGuard guard_;
  FolderWatch cgroups_;
  WorkloadLister lister_;
  Timer announce_;
  Timer announce_again_;
  Timer measure_;

  bool changed_ = true;
  Sample at_last_scan_;
  std::optional<Amount> pinned_;  // nothing unless a MemoryMin is in effect
  std::optional<std::string> read_error_;
  Instant scanned_at_;
  Instant next_scan_at_;

  bool has_scratch_ = false;
  std::optional<ScratchUsage> measured_;
  Instant measure_began_at_;
  std::map<std::string, Instant> orphaned_since_;  // by path
  Resources being_removed_;  // the usage of ended workloads' directories, which counts as free
  Amount scratch_bytes_;
  bool is_measuring_ = false;
  std::uint64_t invalidations_ = 0;
  std::uint64_t invalidations_measured_ = 0;
  Instant next_measure_at_;
};

}  // namespace allot::agent
