#pragma once

#include <random>

#include "resources/amount.h"

namespace allot {

// A source of random test inputs. The same seed gives the same sequence.
class Dice {
 public:
  explicit Dice(int seed) : engine_(seed) {}

  int below(int count) { return static_cast<int>(engine_() % count); }
  bool flip() { return below(2) == 0; }
  // An amount from zero to `most`, skewed so that small amounts are common too.
  Amount up_to(Amount most) {
    return Amount{static_cast<std::int64_t>(engine_() % (most.count() + 1)) >>
                  (flip() ? 0 : below(12))};
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace allot
