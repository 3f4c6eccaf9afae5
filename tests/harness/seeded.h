#pragma once

#include <gtest/gtest.h>

#include "tests/harness/dice.h"

namespace allot {

// Runs `property` with each seed, and stops at the first that fails, naming it.
template <typename Property>
void for_each_seed(int seeds, const Property& property) {
  for (int seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Dice dice{seed};
    property(dice);
  }
}

}  // namespace allot
