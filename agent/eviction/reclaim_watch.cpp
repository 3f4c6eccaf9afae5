#include "agent/eviction/reclaim_watch.h"

#include <unistd.h>

#include <utility>

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestOvershoot = 1s;
// The kernel puts a process to sleep for two seconds at most. If it has not tried to reclaim for
// longer than that, nothing is allocating, and so nothing is stalled.
constexpr Duration kLongestSleep = 2500ms;
constexpr Duration kLongestScanPause = 500ms;
// An attempt to reclaim aims at 32 pages or more. With fewer than this it has failed.
constexpr std::int64_t kPagesOfASuccess = 8;
// An attempt scans ever more of the cache until it has enough. If it gets this far, less than 1% of
// the cache can be reclaimed, slab included.
constexpr std::int64_t kPagesOfALongScan = 4096;
// A page that was used recently survives two scans.
constexpr std::int64_t kScansOfAPage = 3;
// memory.events is read after memory.events.local. An attempt for the tripwire between the two
// readings is miscounted as one for a workload's own limit.
constexpr Amount kMiscountedAttempts{1};

}  // namespace

ReclaimWatch::Counts ReclaimWatch::Counts::since(const Counts& earlier) const {
  return {attempts - earlier.attempts, attempts_inside - earlier.attempts_inside,
          scanned_pages - earlier.scanned_pages, reclaimed_pages - earlier.reclaimed_pages};
}

bool ReclaimWatch::Counts::is_scan_in_vain() const {
  return scanned_pages >= std::max(attempts, Amount{1}).scaled(kPagesOfALongScan, 1) &&
         reclaimed_pages < scanned_pages.percent(1);
}

// Dirty pages keep the slice at the tripwire only until they are written. One large read keeps it
// above until it returns, because the kernel tries to reclaim only then. Reclaimed slab is not
// among the counted pages, but shows as a fall.
void ReclaimWatch::observe(const Sample& sample, Instant now) {
  const auto use = sample.slice.value_or(cgroups::MemoryUse{});
  const auto attempts = sample.reclaim_attempts.value_or(ReclaimAttempts{});
  const Counts total{attempts.at_tripwire, attempts.inside, use.scanned_pages, use.reclaimed_pages};
  const Amount above = sample.above_tripwire;
  const Amount fall = std::exchange(above_, above) - above;
  const bool is_at_tripwire = sample.reclaim_attempts.has_value();
  const auto last = std::exchange(last_, is_at_tripwire ? std::optional{total} : std::nullopt);
  if (!last || last->attempts != total.attempts) attempted_at_ = now;
  if (last && total.since(*last).is_scan_in_vain() && use.dirty < use.cache.percent(50))
    scanned_in_vain_at_ = now;
  const bool is_reclaiming = is_at_tripwire && now - attempted_at_ < kLongestSleep;
  is_reclaiming_above_ = is_reclaiming && above > kTripwireSwing;

  const Counts run = total.since(before_);
  const bool stays_above = is_reclaiming && above - use.dirty > kTripwireSwing &&
                           fall < kTripwireSwing.percent(50) &&
                           run.reclaimed_pages < run.attempts.scaled(kPagesOfASuccess, 1);
  // One attempt on a very large cache can outlast `is_reclaiming`.
  const bool keeps_scanning =
      (is_reclaiming || failing_since_) && now - scanned_in_vain_at_ < kLongestScanPause;
  if (last && is_at_tripwire && (stays_above || keeps_scanning)) {
    failing_since_ = failing_since_.value_or(now);
  } else {
    before_ = total;
    failing_since_.reset();
  }
  // The kernel also counts the pages that it scans for a workload's own limit. While it does such
  // scans, the counts prove nothing about the tripwire.
  is_conclusive_ = stays_above ||
                   (!run.attempts.is_zero() && run.attempts_inside <= kMiscountedAttempts &&
                    run.is_scan_in_vain() &&
                    use.dirty < above + std::max(use.cache.percent(1), kTripwireSwing) &&
                    run.scanned_pages.scaled(::sysconf(_SC_PAGESIZE), kScansOfAPage) >= use.cache);
}

bool ReclaimWatch::has_failed(Instant now) const {
  return failing_since_ && now - *failing_since_ >= kLongestOvershoot && is_conclusive_;
}

}  // namespace allot::agent
