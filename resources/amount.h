#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <limits>

namespace allot::inline resources {

// How much of a resource, in its own unit: millicores for cpu, otherwise bytes or a count.
// It is never negative and never wraps. "Unknown" is an empty std::optional<Amount>.
class Amount {
 public:
  constexpr Amount() = default;
  constexpr explicit Amount(std::int64_t count) : count_(std::max<std::int64_t>(count, 0)) {}
  static constexpr Amount unlimited() { return Amount{kMost}; }

  constexpr std::int64_t count() const { return count_; }
  constexpr bool is_zero() const { return count_ == 0; }
  constexpr bool is_unlimited() const { return count_ == kMost; }

  // This amount times numerator / denominator, rounded down.
  constexpr Amount scaled(std::int64_t numerator, std::int64_t denominator) const {
    if (is_unlimited()) return *this;
    const __int128_t exact = static_cast<__int128_t>(count_) * numerator / denominator;
    return Amount{static_cast<std::int64_t>(std::min<__int128_t>(exact, kMost))};
  }
  constexpr Amount percent(std::int64_t share) const { return scaled(share, 100); }
  constexpr Amount rounded_down_to(Amount step) const {
    return is_unlimited() ? *this : Amount{count_ - count_ % step.count_};
  }
  constexpr Amount rounded_up_to(Amount step) const {
    return (*this + (step - Amount{1})).rounded_down_to(step);
  }

  friend constexpr Amount operator+(Amount left, Amount right) {
    return Amount{left.count_ + std::min(right.count_, kMost - left.count_)};
  }
  // Stops at zero.
  friend constexpr Amount operator-(Amount left, Amount right) {
    return left.is_unlimited() && !right.is_unlimited() ? left : Amount{left.count_ - right.count_};
  }
  constexpr Amount& operator+=(Amount other) { return *this = *this + other; }
  friend constexpr std::strong_ordering operator<=>(Amount left, Amount right) = default;

 private:
  static constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  std::int64_t count_ = 0;
};

// How far apart two amounts are, whichever is larger.
constexpr Amount distance(Amount left, Amount right) { return (left - right) + (right - left); }

// NOLINTBEGIN(google-runtime-int): the language fixes a literal's type.
constexpr Amount operator""_KiB(unsigned long long count) {
  return Amount{static_cast<std::int64_t>(count << 10U)};
}
constexpr Amount operator""_MiB(unsigned long long count) { return operator""_KiB(count << 10U); }
constexpr Amount operator""_GiB(unsigned long long count) { return operator""_MiB(count << 10U); }
constexpr Amount operator""_mcpu(unsigned long long count) {
  return Amount{static_cast<std::int64_t>(count)};
}
constexpr Amount operator""_cpus(unsigned long long count) { return operator""_mcpu(count * 1000); }
// NOLINTEND(google-runtime-int)

}  // namespace allot::inline resources
