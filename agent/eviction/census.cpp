#include "agent/eviction/census.h"

#include <sys/inotify.h>

namespace allot {
namespace {

using namespace std::chrono_literals;

// A scan or a walk is followed by a rest this many times as long.
constexpr int kRestFactor = 20;
constexpr Duration kShortestRest = 50ms;
constexpr Duration kShortestDiskRest = 500ms;
constexpr Duration kLongestDiskRest = 30s;
// A directory that sweeps have left for this long is not about to be freed.
constexpr Duration kLongestRemoval = 10s;
// A request can change with nothing else to show for it.
constexpr Duration kOldestScan = 5min;
// A unit's cgroup is made before its process is put there.
constexpr Duration kFirstLook = 50ms;
constexpr Duration kSecondLook = 1s;

bool differ(Amount left, Amount right, Amount step) {
  return left - right >= step || right - left >= step;
}

}  // namespace

Census::Census(EventLoop& loop, const Machine& machine, const std::string& slice, Scratch& scratch,
               Action on_news)
    : scratch_(scratch),
      on_news_(std::move(on_news)),
      mailbox_(loop),
      tree_(loop, IN_CREATE | IN_DELETE, [this](std::string_view /*name*/) { note_tree_change(); }),
      roster_(machine, slice, [this](const std::string& folder) { tree_.add(folder); }),
      news_(loop,
            [this] {
              changed_ = true;
              on_news_();
            }),
      second_look_(loop,
                   [this] {
                     scratch_.sweep();
                     news_.fire_within({});
                   }),
      measure_(loop, [this] { measure_scratch(); }) {
  scratch_.sweep();
}

void Census::note_tree_change() {
  changed_ = true;
  news_.fire_within(kFirstLook);
  second_look_.fire_within(kSecondLook);
}

bool Census::is_outdated(const Readings& readings, Amount resolution, Instant now) const {
  // Cache that is pinned grows without any change in usage.
  const bool cache_moved =
      pinned_ && readings.slice && scanned_.slice &&
      differ(readings.slice->charged, scanned_.slice->charged, resolution.percent(25));
  return changed_ || cache_moved || now - scanned_at_ >= kOldestScan ||
         differ(readings.slice_memory(), scanned_.slice_memory(), resolution.percent(25)) ||
         differ(readings.slice_tasks.value_or(Amount{}), scanned_.slice_tasks.value_or(Amount{}),
                Amount{8});
}

Duration Census::rest(Instant now) const { return std::max(rested_at_ - now, Duration{}); }

std::vector<Workload> Census::scan(const Readings& readings) {
  const Instant began = monotonic_now();
  rested_at_ = began + kShortestRest;  // also if the scan fails
  std::vector<Workload> workloads = roster_.scan(Detail::kUsage);
  scanned_at_ = monotonic_now();
  rested_at_ = scanned_at_ + std::max((scanned_at_ - began) * kRestFactor, kShortestRest);
  scanned_ = readings;
  changed_ = false;

  auto unclaimed = use_ ? use_->by_path : decltype(use_->by_path){};
  has_scratch_ = false;
  scratch_bytes_ = {};
  pinned_.reset();
  for (Workload& workload : workloads) {
    if (workload.memory_pinned) pinned_ = pinned_cache() + *workload.memory_pinned;
    if (workload.booking.token.empty()) continue;
    has_scratch_ = true;
    if (const auto own =
            unclaimed.extract(scratch_.path_of(workload.unit, workload.booking.token))) {
      add_to(workload.usage, own.mapped());
      scratch_bytes_ += amount_of(own.mapped(), kStorage);
    }
  }
  if (scanned_.slice) scanned_.slice->usage += pinned_cache();
  orphaned_.clear();
  auto known = std::exchange(unclaimed_since_, {});
  for (const auto& [path, use] : unclaimed) {
    const Instant since = unclaimed_since_[path] = known.try_emplace(path, began).first->second;
    if (use_began_ < since + kLongestRemoval) add_to(orphaned_, use);
  }
  return workloads;
}

DiskSpace Census::disk(const DiskSpace& present, Instant now) {
  if (!has_scratch_ && orphaned_.empty() && !disk_forgotten_) {
    use_.reset();
    return present;
  }
  if (!measuring_ && (!use_ || disk_forgotten_ || !orphaned_.empty() ||
                      differ(use_->disk.bytes_available, present.bytes_available, 1_MiB) ||
                      differ(use_->disk.inodes_free, present.inodes_free, Amount{64}))) {
    measure_.fire_within(std::max(measure_after_ - now, Duration{}));
  }
  DiskSpace disk = use_ ? use_->disk : present;
  disk.bytes_available += amount_of(orphaned_, kStorage);
  disk.inodes_free += amount_of(orphaned_, kInodes);
  return disk;
}

void Census::forget_disk() {
  disk_forgotten_ = true;
  ++evictions_;
}

void Census::measure_scratch() {
  measuring_ = true;
  scratch_.measure(mailbox_.guard(
      [this, began = monotonic_now(), evictions = evictions_](std::optional<ScratchUse> use) {
        const Instant now = monotonic_now();
        measuring_ = false;
        measure_after_ =
            now + std::clamp((now - began) * kRestFactor, kShortestDiskRest, kLongestDiskRest);
        if (!use) return;
        if (evictions == evictions_) disk_forgotten_ = false;
        use_ = std::move(use);
        use_began_ = began;
        changed_ = true;
        rested_at_ = now;  // The workloads' figures must follow at once.
        on_news_();
      }));
}

}  // namespace allot
