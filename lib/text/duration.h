#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace allot {

using Duration = std::chrono::microseconds;
// A moment on the monotonic clock.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline Instant monotonic_now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now());
}

using WallTime = std::chrono::sys_time<Duration>;
WallTime wall_now();
// Formats a time as RFC 3339 in UTC, such as "2026-01-31T12:00:00Z".
std::string format_time(WallTime time);

inline std::int64_t to_seconds(WallTime time) {
  return time.time_since_epoch() / std::chrono::seconds{1};
}
inline WallTime from_seconds(std::int64_t seconds) {
  return WallTime{std::chrono::seconds{seconds}};
}

// Parses a duration in Go's syntax, as kubelet does, such as "90s", "1m30s", "1.5h" or "0". The
// units are us, ms, s, m and h. Throws for other text, or for more than a year.
Duration parse_duration(std::string_view text);

// Formats a duration to the millisecond, such as "1m30s", "1.5s" or "200ms".
std::string format_duration(Duration duration);

}  // namespace allot
