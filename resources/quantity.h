#pragma once

#include <string>
#include <string_view>

#include "resources/amount.h"

// Kubernetes' quantity grammar: "500m", "1.5Gi", "1e3".
namespace allot::inline resources {

struct Quantity {
  Amount amount;       // rounded up
  bool exact = false;  // whether nothing was lost in rounding
};

// Reads `text` in units of 10^-decimals: 3 gives thousandths. Refuses a negative, and a result of
// 2^63-1 or more.
Quantity parse_quantity(std::string_view text, int decimals);

// The canonical form of count x 10^-decimals with a decimal suffix. `decimals` is 0 or 3.
std::string format_decimal(Amount amount, int decimals);

// The canonical form with a binary suffix.
std::string format_binary(Amount amount);

}  // namespace allot::inline resources
