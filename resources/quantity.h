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

// Formats an amount in units of 10^-decimals, where `decimals` is 0 or 3, with a decimal suffix.
// For example, 1500 with 3 decimals gives "1500m", and 2000 gives "2".
std::string format_decimal(Amount amount, int decimals);

// Formats bytes with the largest binary suffix that is exact, such as "1536Mi". Amounts below 1Ki
// are formatted by format_decimal.
std::string format_binary(Amount amount);

}  // namespace allot::inline resources
