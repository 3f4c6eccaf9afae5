#pragma once

#include <string_view>

#include "resources/amount.h"

namespace allot::inline resources {

// An amount, or a percentage of some whole.
class Portion {
 public:
  // `resource` gives the amount's unit; any other name makes it a count.
  static Portion parse(std::string_view resource, std::string_view text);

  // Rounded down.
  Amount of(Amount whole) const;

 private:
  Amount amount_;
  std::int64_t millionths_ = 0;
};

}  // namespace allot::inline resources
