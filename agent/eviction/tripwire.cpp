#include "agent/eviction/tripwire.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// With the time that systemd takes to lift it, the slice is stalled for less than five seconds.
constexpr Duration kLongestAtTripwire = 3s;
// If nothing shows that the kernel could now reclaim, the tripwire is tried again after this long.
constexpr Duration kRetryAfter = 1min;

Amount charged(const Sample& sample) { return sample.slice.value_or(cgroups::MemoryUse{}).charged; }

Amount clean_excess(const Sample& sample) {
  return sample.above_tripwire - sample.slice.value_or(cgroups::MemoryUse{}).dirty;
}

}  // namespace

void Tripwire::update(const Inputs& inputs, Instant now) {
  reclaim_.observe(inputs.is_unreadable ? Sample{} : inputs.sample, now);
  if (is_wanted_ && charged(inputs.sample) <= inputs.eviction_limit) lifted_.reset();
  update_throttle(inputs, now);
  sampled_at_ = now;
  const bool is_over = inputs.is_unreadable || inputs.sample.slice_memory() > inputs.eviction_limit;
  // From 1% above memory.high the kernel puts processes to sleep, even while it reclaims.
  const bool is_throttled =
      reclaim_.failing_since() || (reclaim_.is_reclaiming_above() &&
                                   inputs.sample.above_tripwire > inputs.eviction_limit.percent(1));
  if (!is_over && !is_throttled) {
    over_since_.reset();
    is_wanted_ |= may_return(inputs, now);
    return;
  }
  if (!over_since_) over_since_ = now;
  if (is_wanted_ && (inputs.has_no_victim || now - *over_since_ >= kLongestAtTripwire))
    lift(inputs, is_over, now);
}

void Tripwire::lift(const Inputs& inputs, bool is_over, Instant now) {
  is_wanted_ = false;
  lifted_.reset();
  if (is_over) return;
  const Amount usage = inputs.sample.slice_memory();
  const Amount excess = clean_excess(inputs.sample);
  lifted_ = Lift{now, usage, Amount::unlimited()};
  if (reclaim_.failing_since() && !inputs.memory_gap.is_unlimited())
    lifted_->dangerous_usage =
        usage + std::max((inputs.memory_gap - excess).percent(50), kTripwireSwing);
}

// Growth towards MemoryMax brings it back. That slows the growth, and shows whether the kernel
// still cannot reclaim.
bool Tripwire::may_return(const Inputs& inputs, Instant now) const {
  if (!inputs.has_workloads) return true;
  const Amount usage = inputs.sample.slice_memory();
  return usage + inputs.resolution <= inputs.eviction_limit &&
         (!lifted_ || charged(inputs.sample) + inputs.resolution <= inputs.eviction_limit ||
          usage + inputs.resolution <= lifted_->usage || usage >= lifted_->dangerous_usage ||
          now - lifted_->at >= kRetryAfter);
}

// If growth has brought the tripwire back, most of the excess may be older than that growth. An
// eviction is then of use if it undoes half of the growth.
void Tripwire::update_throttle(const Inputs& inputs, Instant now) {
  throttle_.reset();
  if (!reclaim_.has_failed(now)) return;
  const Amount usage = inputs.sample.slice_memory();
  const Amount excess = clean_excess(inputs.sample);
  const bool has_grown = lifted_ && usage >= lifted_->dangerous_usage;
  throttle_ = {reclaim_.failing_since().value_or(now), excess,
               has_grown ? std::min(excess, (usage - lifted_->usage).percent(50)) : excess};
}

bool Tripwire::needs_frequent_samples() const {
  return is_wanted_ ? over_since_ || reclaim_.is_reclaiming_above()
                    : lifted_ && !lifted_->dangerous_usage.is_unlimited() &&
                          sampled_at_ - lifted_->at < kRetryAfter;
}

}  // namespace allot::agent
