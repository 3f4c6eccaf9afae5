#include "lib/errors/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <system_error>
#include <vector>

namespace allot {
namespace {

constexpr std::size_t kLongestQuote = 80;

// The edit distance from `typed` to `known`. Inserting a letter costs less than deleting or
// changing one, because people often abbreviate.
std::size_t edit_cost(std::string_view typed, std::string_view known) {
  constexpr std::size_t kChangeCost = 3;
  std::vector<std::size_t> row(known.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : typed) {
    std::size_t diagonal = std::exchange(row[0], row[0] + kChangeCost);
    for (std::size_t i = 1; i < row.size(); ++i) {
      const bool same = std::tolower(letter) == std::tolower(known[i - 1]);
      const std::size_t best =
          std::min({diagonal + (same ? 0 : kChangeCost), row[i] + kChangeCost, row[i - 1] + 1});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

}  // namespace

Error os_failure(std::string_view action, int number) {
  return failure("{}: {}", action, std::generic_category().message(number));
}

Outcome outcome_of(const std::function<void()>& step) {
  try {
    step();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

void as_bad_input(const std::function<void()>& step) {
  if (const Outcome error = outcome_of(step)) throw Error(ErrorKind::kBadInput, error->what());
}

std::string quote(std::string_view text) {
  return fmt::format("{:?}{}", text.substr(0, kLongestQuote),
                     text.size() > kLongestQuote ? "..." : "");
}

std::string did_you_mean(std::string_view typed, std::span<const std::string_view> known) {
  const auto cost = [&](std::string_view name) {
    return edit_cost(typed.substr(0, kLongestQuote), name);
  };
  return fmt::format("did you mean \"{}\"?", *std::ranges::min_element(known, {}, cost));
}

}  // namespace allot
