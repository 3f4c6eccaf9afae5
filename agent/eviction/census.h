#pragma once

#include "agent/eviction/readings.h"
#include "agent/workloads/roster.h"
#include "agent/workloads/scratch.h"
#include "systemd/folder_watch.h"

namespace allot {

// Measures the workloads of one slice, as often as they change and no more than a small share of
// the time.
class Census {
 public:
  // `on_news` runs when workloads have come or gone, or their scratch space has been measured.
  Census(EventLoop& loop, const Machine& machine, const std::string& slice, Scratch& scratch,
         Action on_news);

  // Whether the last scan no longer describes the slice.
  bool is_outdated(const Readings& readings, Amount resolution, Instant now) const;
  // Zero once the last scan has been paid for.
  Duration rest(Instant now) const;
  // `readings` must not yet count pinned cache.
  std::vector<Workload> scan(const Readings& readings);
  std::vector<Workload> bookings() { return roster_.scan(Detail::kBookings); }

  // The disk as it was when the scratch directories were last measured, so that the two agree.
  // Begins another measure if `present` differs.
  DiskSpace disk(const DiskSpace& present, Instant now);
  Amount pinned_cache() const { return pinned_.value_or(Amount{}); }
  Amount scratch_bytes() const { return scratch_bytes_; }
  // After an eviction, figures from before it must not cause another.
  void forget_disk();
  bool is_disk_current() const { return !disk_forgotten_; }

 private:
  void note_tree_change();
  void measure_scratch();

  Scratch& scratch_;
  Action on_news_;
  Mailbox mailbox_;
  FolderWatch tree_;
  Roster roster_;
  Timer news_;
  Timer second_look_;
  Timer measure_;

  bool changed_ = true;
  Readings scanned_;
  std::optional<Amount> pinned_;  // nothing unless a workload has a MemoryMin
  Instant scanned_at_;
  Instant rested_at_;

  bool has_scratch_ = false;
  std::optional<ScratchUse> use_;
  Instant use_began_;
  std::map<std::string, Instant> unclaimed_since_;  // by path
  Resources orphaned_;                              // in directories that are about to be removed
  Amount scratch_bytes_;
  bool measuring_ = false;
  bool disk_forgotten_ = false;
  std::uint64_t evictions_ = 0;
  Instant measure_after_;
};

}  // namespace allot
