#include "lib/text/duration.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <map>

#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot {

using namespace std::chrono_literals;

Duration parse_duration(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789.";
  constexpr auto kLongest = 24h * 365;
  static const std::map<std::string_view, Duration> units{
      {"us", 1us}, {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}};
  if (text == "0") return 0s;
  std::chrono::duration<double, std::micro> total{};
  std::string_view rest = text;
  do {
    const std::size_t unit_at = std::min(rest.find_first_not_of(kDigits), rest.size());
    const std::size_t end = std::min(rest.find_first_of(kDigits, unit_at), rest.size());
    const auto count = to_number<double>(rest.substr(0, unit_at));
    const auto unit = units.find(rest.substr(unit_at, end - unit_at));
    if (!count || unit == units.end()) {
      throw bad_input("{} is not a duration; write one like 30s, 5m or 1m30s", quote(text));
    }
    total += *count * unit->second;
    rest.remove_prefix(end);
  } while (!rest.empty());
  if (total > kLongest) throw bad_input("{} is too long; the limit is a year", quote(text));
  return std::chrono::round<Duration>(total);
}

std::string format_duration(Duration duration) {
  if (duration > 0s && duration < 1s) return fmt::format("{}ms", duration / 1ms);
  std::string text;
  if (duration >= 1h) text += fmt::format("{}h", duration / 1h);
  if (duration % 1h >= 1min) text += fmt::format("{}m", duration % 1h / 1min);
  const auto milliseconds = static_cast<double>(duration % 1min / 1ms);
  if (milliseconds > 0 || text.empty()) text += fmt::format("{:g}s", milliseconds / 1000);
  return text;
}

WallTime wall_now() {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
}

std::string format_time(WallTime time) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

}  // namespace allot
