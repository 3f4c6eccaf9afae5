#include "resources/quantity.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>

#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot::inline resources {
namespace {

constexpr std::size_t kLongestQuantity = 64;
constexpr std::array<std::string_view, 7> kBinary{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
constexpr std::array<std::string_view, 10> kDecimal{"n", "u", "m", "",  "k",
                                                    "M", "G", "T", "P", "E"};
constexpr int kOnesIndex = 3;  // of kDecimal

struct Scale {
  int tens = 0;
  int kibis = 0;
};

std::optional<Scale> parse_suffix(std::string_view suffix) {
  if (const auto* at = std::ranges::find(kBinary, suffix); at != kBinary.end()) {
    return Scale{.kibis = static_cast<int>(at - kBinary.begin())};
  }
  if (const auto* at = std::ranges::find(kDecimal, suffix); at != kDecimal.end()) {
    return Scale{.tens = 3 * (static_cast<int>(at - kDecimal.begin()) - kOnesIndex)};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const bool plus = suffix.substr(1).starts_with('+') && !suffix.substr(2).starts_with('-');
  const auto exponent = to_number<std::int16_t>(suffix.substr(plus ? 2 : 1));
  return exponent ? std::optional{Scale{.tens = *exponent}} : std::nullopt;
}

Error not_a_quantity(std::string_view text, std::string_view number, std::string_view suffix) {
  const std::string_view unit = trim(suffix);
  const char letter = unit.empty() ? ' ' : static_cast<char>(std::toupper(unit[0]));
  if (!number.empty() && unit.size() <= 3 && std::string_view("KMGTP").find(letter) < 5) {
    return bad_input("{} is not a quantity; did you mean {}{} or {}{}i?", quote(text), number,
                     letter == 'K' ? 'k' : letter, number, letter);
  }
  return bad_input("{} is not a quantity; write one like 2, 0.5, 500m, 100M or 1.5Gi", quote(text));
}

// Multiplies a number that is held as decimal digits, which is exact at any length.
void multiply_by_1024(std::string& digits) {
  int carry = 0;
  for (std::size_t i = digits.size(); i-- > 0;) {
    carry += (digits[i] - '0') * 1024;
    digits[i] = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  digits.insert(0, std::to_string(carry));
}

}  // namespace

Quantity parse_quantity(std::string_view text, int decimals) {
  const bool negative = text.starts_with('-');
  const std::string_view unsigned_text = text.substr(negative || text.starts_with('+') ? 1 : 0);
  const std::string_view number =
      unsigned_text.substr(0, unsigned_text.find_first_not_of("0123456789."));
  const std::string_view suffix = unsigned_text.substr(number.size());
  const auto [whole, fraction] = cut(number, '.').value_or(std::pair{number, ""});
  std::string digits = std::string(whole).append(fraction);
  const auto scale = parse_suffix(suffix);
  if (text.size() > kLongestQuantity || digits.empty() || digits.find('.') != std::string::npos) {
    throw not_a_quantity(text, "", "");
  }
  if (!scale) throw not_a_quantity(text, number, suffix);
  if (digits.find_first_not_of('0') == std::string::npos) return {Amount{}, true};
  if (negative) throw bad_input("{} is negative; an amount is zero or more", quote(text));

  for (int i = 0; i < scale->kibis; ++i) multiply_by_1024(digits);
  const int shift = scale->tens + decimals - static_cast<int>(fraction.size());
  bool exact = true;
  if (shift >= 0) {
    digits.append(static_cast<std::size_t>(shift), '0');
  } else {
    const std::size_t kept = digits.size() - std::min<std::size_t>(digits.size(), -shift);
    exact = digits.find_first_not_of('0', kept) == std::string::npos;
    digits = "0" + digits.substr(0, kept);
  }
  const auto count = to_number<std::int64_t>(digits);
  const Amount amount = count ? Amount{*count} + Amount{exact ? 0 : 1} : Amount::unlimited();
  if (amount.is_unlimited()) {
    throw bad_input("{} is out of range; an amount must be below 2^63", quote(text));
  }
  return {amount, exact};
}

std::string format_decimal(Amount amount, int decimals) {
  if (amount.is_zero()) return "0";
  std::int64_t count = amount.count();
  std::size_t suffix = kOnesIndex - decimals / 3;
  for (; count % 1000 == 0; ++suffix) count /= 1000;
  return fmt::format("{}{}", count, kDecimal.at(suffix));
}

std::string format_binary(Amount amount) {
  if (amount < 1_KiB) return format_decimal(amount, 0);
  std::int64_t count = amount.count();
  std::size_t suffix = 0;
  for (; count % 1024 == 0; ++suffix) count /= 1024;
  return fmt::format("{}{}", count, kBinary.at(suffix));
}

}  // namespace allot::inline resources
