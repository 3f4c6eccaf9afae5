#include "agent/eviction/tripwire.h"

#include <utility>

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// With the time that systemd takes to lift it, the slice is stalled for less than five seconds.
constexpr Duration kLongestAtTripwire = 3s;
constexpr Duration kLongestOvershoot = 1s;
// If nothing shows that the kernel could now reclaim, the tripwire is tried again after this long.
constexpr Duration kRetryAfter = 1min;
// The kernel puts a process to sleep for two seconds at most. If it has not tried to reclaim for
// longer than that, nothing is allocating, and so nothing is stalled.
constexpr Duration kLongestSleep = 2500ms;
// Every allocation overshoots memory.high for a moment.
constexpr Amount kHarmlessOvershoot = 1_MiB;
// An attempt to reclaim aims at 32 pages or more. With fewer than this it has failed.
constexpr std::int64_t kPagesOfASuccess = 8;

}  // namespace

void Tripwire::update(const Inputs& inputs, Instant now) {
  follow_reclaim(inputs, now);
  const Amount usage = inputs.sample.slice_memory();
  const bool is_over = inputs.is_unreadable || usage > inputs.eviction_limit;
  // From 1% above memory.high the kernel puts processes to sleep, even while it reclaims.
  const bool is_throttled =
      failing_since_ ||
      (is_reclaiming_ && inputs.sample.above_tripwire > inputs.eviction_limit.percent(1));
  if (!is_over && !is_throttled) {
    over_since_.reset();
    is_wanted_ |= may_return(inputs, now);
    return;
  }
  if (!over_since_) over_since_ = now;
  if (!is_wanted_ || (!inputs.has_no_victim && now - *over_since_ < kLongestAtTripwire)) return;
  is_wanted_ = false;
  lifted_ = is_over ? std::nullopt : std::optional{Lift{now, usage}};
}

// Dirty pages keep the slice above the tripwire only until they are written. One large read does so
// until it returns, because the kernel tries to reclaim only then. Reclaimed slab is not among the
// counted pages, but shows as a fall.
void Tripwire::follow_reclaim(const Inputs& inputs, Instant now) {
  const auto use = inputs.sample.slice.value_or(cgroups::MemoryUse{});
  const Reclaim total{inputs.sample.reclaim_attempts, use.reclaimed_pages,
                      inputs.sample.above_tripwire};
  const bool is_above = !inputs.is_unreadable && total.above > kHarmlessOvershoot;
  const auto last = std::exchange(last_, is_above ? std::optional{total} : std::nullopt);
  if (!last || last->attempts != total.attempts) attempted_at_ = now;
  is_reclaiming_ = is_above && now - attempted_at_ < kLongestSleep;

  const Amount attempts = total.attempts - before_.attempts;
  if (is_reclaiming_ && last && total.above - use.dirty > kHarmlessOvershoot &&
      last->above - total.above < kHarmlessOvershoot.percent(50) &&
      total.pages - before_.pages < attempts.scaled(kPagesOfASuccess, 1)) {
    failing_since_ = failing_since_.value_or(now);
  } else {
    before_ = total;
    failing_since_.reset();
  }
}

bool Tripwire::may_return(const Inputs& inputs, Instant now) const {
  if (!inputs.has_workloads) return true;
  const Amount usage = inputs.sample.slice_memory();
  const Amount charged = inputs.sample.slice.value_or(cgroups::MemoryUse{}).charged;
  return usage + inputs.resolution <= inputs.eviction_limit &&
         (!lifted_ || charged + inputs.resolution <= inputs.eviction_limit ||
          usage + inputs.resolution <= lifted_->usage || now - lifted_->at >= kRetryAfter);
}

std::optional<Instant> Tripwire::throttled_since(Instant now) const {
  return failing_since_ && now - *failing_since_ >= kLongestOvershoot ? failing_since_
                                                                      : std::nullopt;
}

}  // namespace allot::agent
