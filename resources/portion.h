#pragma once

#include <string_view>

#include "resources/amount.h"

namespace allot::inline resources {

// An amount, or a percentage of some whole.
class Portion {
 public:
  // Parses a percentage such as "25%", or an amount of `resource`. If `resource` is not a
  // resource's name, the amount is a plain count.
  static Portion parse(std::string_view resource, std::string_view text);

  // The amount, or the percentage of `whole` rounded down.
  Amount of(Amount whole) const;

 private:
  Amount amount_;
  std::int64_t millionths_ = 0;
};

}  // namespace allot::inline resources
