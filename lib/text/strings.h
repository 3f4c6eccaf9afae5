#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace allot {

std::string_view trim(std::string_view text);

// The trimmed, non-empty pieces between any of `separators`. They point into `text`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// The trimmed text before and after the first `separator`, if there is one.
std::optional<std::pair<std::string_view, std::string_view>> cut(std::string_view text,
                                                                 char separator);

// Whether `text` is one or more ASCII letters, digits and `marks`.
bool is_word(std::string_view text, std::string_view marks);
// Whether `text` is safe in a unit's name or a path: at most `longest` letters, digits, dashes,
// underscores and dots, starting with a letter or digit.
bool is_name(std::string_view text, std::size_t longest);

// At most `longest` characters, with "?" for each byte that is not printable ASCII.
std::string printable(std::string_view text, std::size_t longest);

std::string lower_case(std::string_view text);

// The number, if that is all there is in `text` and it fits.
template <typename Number>
std::optional<Number> to_number(std::string_view text) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return number;
}

}  // namespace allot
