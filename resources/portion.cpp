#include "resources/portion.h"

#include <cmath>

#include "resources/resource.h"
#include "resources/threshold.h"

namespace allot::inline resources {
namespace {

constexpr std::int64_t kWhole = 1'000'000;

}  // namespace

Portion Portion::parse(std::string_view resource, std::string_view text) {
  Portion portion;
  if (text.ends_with('%')) {
    portion.millionths_ = std::llround(double{parse_percentage(text)} * kWhole / 100);
  } else {
    portion.amount_ = parse_amount(resource, text);
  }
  return portion;
}

Amount Portion::of(Amount whole) const {
  return millionths_ == 0 ? amount_ : whole.scaled(millionths_, kWhole);
}

}  // namespace allot::inline resources
