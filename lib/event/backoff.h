#pragma once

#include <algorithm>

#include "lib/text/duration.h"

namespace allot {

// How long to wait before trying again.
struct Backoff {
  enum class Growth { kDoubling, kLinear };

  Duration first;
  Duration longest;
  Growth growth = Growth::kDoubling;

  // The wait after this many failures in a row, one or more. With a `first` of 1 s, doubling
  // gives 1, 2, 4, 8 s, and linear growth gives 1, 2, 3, 4 s.
  constexpr Duration after(unsigned failures) const {
    const unsigned factor =
        growth == Growth::kLinear ? failures : 1U << std::min(failures - 1, 20U);
    return std::min(first * factor, longest);
  }
};

}  // namespace allot
