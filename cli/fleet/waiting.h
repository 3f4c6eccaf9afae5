#pragma once

#include <thread>

#include "cli/output.h"
#include "lib/errors/error.h"
#include "lib/text/duration.h"

namespace allot::cli {

inline constexpr const char* kDefaultTimeout = "10m";
inline constexpr Duration kPollInterval = std::chrono::milliseconds{250};

inline Flag timeout_flag() {
  return {"timeout", kDefaultTimeout, "how long to wait; the moves go on after it"};
}

inline Duration timeout_of(const Arguments& arguments) {
  return at_place("--timeout", [&] {
    return parse_duration(arguments.last("timeout").value_or(kDefaultTimeout));
  });
}

// Polls `what_is_left` until it returns "", and prints each new answer as progress. Throws after
// `timeout`.
inline void wait_until_done(Duration timeout, const std::function<std::string()>& what_is_left) {
  const Instant began = monotonic_now();
  std::string shown;
  for (std::string left = what_is_left(); !left.empty(); left = what_is_left()) {
    const Duration waited = monotonic_now() - began;
    if (waited >= timeout) throw failure("still waiting for {}; the hub goes on with it", left);
    if (waited > std::chrono::seconds{1} && std::exchange(shown, left) != left)
      print_progress("waiting for " + left);
    std::this_thread::sleep_for(kPollInterval);
  }
}

}  // namespace allot::cli
