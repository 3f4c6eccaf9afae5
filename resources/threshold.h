#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "resources/amount.h"
#include "resources/signal.h"

namespace allot::inline resources {

// "12.5%" gives 12.5. Refuses anything outside 0% to 100%.
float parse_percentage(std::string_view text);

// An eviction threshold, which is met when less than this is available. It is a quantity or a
// percentage of capacity.
class Threshold {
 public:
  static Threshold parse(const std::string& signal, std::string_view text);

  // The threshold as an amount. It is zero for "0%" and "100%", which turn the signal off.
  Amount of(Amount capacity) const;
  bool is_off() const { return amount_.is_zero() && fraction_ == 0; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  Amount amount_;
  float fraction_ = 0;  // a float32, as in kubelet, so that the results match kubelet's exactly
};

}  // namespace allot::inline resources
