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

}  // namespace

// Dirty pages keep the slice at the tripwire only until they are written. One large read keeps it
// above until it returns, because the kernel tries to reclaim only then. Reclaimed slab is not
// among the counted pages, but shows as a fall.
void ReclaimWatch::observe(const Sample& sample, Instant now) {
  const auto use = sample.slice.value_or(cgroups::MemoryUse{});
  const Counts total{sample.reclaim_attempts.value_or(Amount{}), use.scanned_pages,
                     use.reclaimed_pages, sample.above_tripwire};
  const bool is_at_tripwire = sample.reclaim_attempts.has_value();
  const auto last = std::exchange(last_, is_at_tripwire ? std::optional{total} : std::nullopt);
  if (!last || last->attempts != total.attempts) attempted_at_ = now;
  if (last && last->scanned_pages != total.scanned_pages) scanned_at_ = now;
  const bool is_reclaiming = is_at_tripwire && now - attempted_at_ < kLongestSleep;
  is_reclaiming_above_ = is_reclaiming && total.above > kTripwireSwing;

  const Amount attempts = total.attempts - before_.attempts;
  const Amount scanned = total.scanned_pages - before_.scanned_pages;
  const Amount reclaimed = total.reclaimed_pages - before_.reclaimed_pages;
  const bool stays_above = last && total.above - use.dirty > kTripwireSwing &&
                           last->above - total.above < kTripwireSwing.percent(50) &&
                           reclaimed < attempts.scaled(kPagesOfASuccess, 1);
  const bool scans_in_vain = last && now - scanned_at_ < kLongestScanPause && !attempts.is_zero() &&
                             use.dirty < total.above + kTripwireSwing &&
                             scanned >= attempts.scaled(kPagesOfALongScan, 1) &&
                             reclaimed < scanned.percent(1);
  if (is_reclaiming && (stays_above || scans_in_vain)) {
    failing_since_ = failing_since_.value_or(now);
  } else {
    before_ = total;
    failing_since_.reset();
  }
  is_conclusive_ =
      stays_above || scanned.scaled(::sysconf(_SC_PAGESIZE), kScansOfAPage) >= use.cache;
}

bool ReclaimWatch::has_failed(Instant now) const {
  return failing_since_ && now - *failing_since_ >= kLongestOvershoot && is_conclusive_;
}

}  // namespace allot::agent
