#include "agent/eviction/workload_scanner.h"

#include <sys/inotify.h>

namespace allot::agent {

using namespace std::chrono_literals;

// A scan, or a walk of the scratch directories, is followed by a pause this many times as long.
constexpr int kPauseFactor = 20;
constexpr Duration kShortestPause = 50ms;
constexpr Duration kShortestDiskPause = 500ms;
constexpr Duration kLongestDiskPause = 30s;
// An orphaned directory that is still there after this long cannot be removed, and counts as used.
constexpr Duration kLongestRemoval = 10s;
// A unit's MemoryLow, and so its request, can change without any sign in the slice's figures.
constexpr Duration kOldestScan = 5min;
// Nothing announces that an unreadable cgroup can be read again, so it is tried this often.
constexpr Duration kAfterReadError = 5s;
// systemd makes a unit's cgroup before it moves the process in, so a change is announced twice.
constexpr Duration kFirstAnnouncement = 50ms;
constexpr Duration kSecondAnnouncement = 1s;

WorkloadScanner::WorkloadScanner(EventLoop& loop, const cgroups::Machine& machine,
                                 const std::string& slice, ScratchDirectories& scratch,
                                 Action on_change)
    : loop_(loop),
      scratch_(scratch),
      on_change_(std::move(on_change)),
      guard_(loop),
      cgroups_(loop, IN_CREATE | IN_DELETE, [this](std::string_view) { on_cgroups_changed(); }),
      lister_(machine, slice, [this](const std::string& folder) { cgroups_.add(folder); }),
      announce_(loop,
                [this] {
                  changed_ = true;
                  on_change_();
                }),
      announce_again_(loop,
                      [this] {
                        scratch_.sweep();
                        announce_.fire_within({});
                      }),
      measure_(loop, [this] { measure_scratch(); }) {
  scratch_.sweep();
}

void WorkloadScanner::on_cgroups_changed() {
  changed_ = true;
  announce_.fire_within(kFirstAnnouncement);
  announce_again_.fire_within(kSecondAnnouncement);
}

bool WorkloadScanner::is_outdated(const Sample& sample, Amount resolution) const {
  const Sample& last = at_last_scan_;
  const Amount step = scan_step(resolution);
  // Pinned cache counts as usage, but only a scan measures it, so any change in the charge matters.
  const bool cache_moved = pinned_ && sample.slice && last.slice &&
                           distance(sample.slice->charged, last.slice->charged) >= step;
  return changed_ || cache_moved ||
         loop_.now() - scanned_at_ >= (read_error_ ? kAfterReadError : kOldestScan) ||
         distance(sample.slice_memory(), last.slice_memory()) >= step ||
         distance(sample.slice_tasks.value_or(Amount{}), last.slice_tasks.value_or(Amount{})) >=
             Amount{8};
}

std::vector<Workload> WorkloadScanner::scan(Sample& sample) {
  const Instant began = loop_.now();
  next_scan_at_ = began + kShortestPause;  // in case the scan throws
  auto [workloads, pinned, read_error] = lister_.scan(Detail::kUsage);
  read_error_ = std::move(read_error);
  scanned_at_ = loop_.now();
  next_scan_at_ = scanned_at_ + std::max((scanned_at_ - began) * kPauseFactor, kShortestPause);
  changed_ = false;

  const Amount pinned_before = std::exchange(pinned_, pinned).value_or(Amount{});
  auto orphans = measured_.value_or(ScratchUsage{}).by_path;
  has_scratch_ = false;
  scratch_bytes_ = {};
  for (Workload& workload : workloads) {
    if (workload.declared.token.empty()) continue;
    has_scratch_ = true;
    if (const auto own =
            orphans.extract(scratch_.path_of(workload.unit, workload.declared.token))) {
      add_to(workload.usage, own.mapped());
      scratch_bytes_ += amount_of(own.mapped(), kStorage);
    }
  }
  if (sample.slice) sample.slice->usage = sample.slice->usage - pinned_before + pinned_cache();
  at_last_scan_ = sample;

  being_removed_.clear();
  auto known = std::exchange(orphaned_since_, {});
  for (const auto& [path, usage] : orphans) {
    const Instant since = orphaned_since_[path] = known.try_emplace(path, began).first->second;
    if (measure_began_at_ < since + kLongestRemoval) add_to(being_removed_, usage);
  }
  return std::move(workloads);
}

cgroups::DiskSpace WorkloadScanner::disk(const cgroups::DiskSpace& present) {
  if (!has_scratch_ && being_removed_.empty() && is_disk_current()) {
    measured_.reset();
    return present;
  }
  cgroups::DiskSpace disk = measured_ ? measured_->disk : present;
  const bool is_outdated = !measured_ || !is_disk_current() || !being_removed_.empty() ||
                           distance(disk.bytes_available, present.bytes_available) >= 1_MiB ||
                           distance(disk.inodes_free, present.inodes_free) >= Amount{64};
  if (is_outdated && !is_measuring_) measure_.fire_within(next_measure_at_ - loop_.now());
  disk.bytes_available += amount_of(being_removed_, kStorage);
  disk.inodes_free += amount_of(being_removed_, kInodes);
  return disk;
}

void WorkloadScanner::measure_scratch() {
  is_measuring_ = true;
  const auto on_measured = [this, began = loop_.now(), invalidations = invalidations_](
                               const Outcome& error, const ScratchUsage& usage) {
    const Instant now = loop_.now();
    is_measuring_ = false;
    next_measure_at_ =
        now + std::clamp((now - began) * kPauseFactor, kShortestDiskPause, kLongestDiskPause);
    if (error) throw Error{*error};  // The event loop logs it.
    invalidations_measured_ = invalidations;
    measured_ = usage;
    measure_began_at_ = began;
    changed_ = true;
    next_scan_at_ = now;  // A scan must follow at once, to give each workload its new figures.
    on_change_();
  };
  scratch_.measure(guard_.wrap(on_measured));
}

}  // namespace allot::agent
