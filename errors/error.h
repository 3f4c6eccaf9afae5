#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace allot {

// A program that ends on one exits with 1, 2, 75 and 1.
enum class Fault { kFailed, kBadInput, kNoRoom, kDenied };

// The one way that allot's code fails. The message names the place, the bad text and the remedy.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <typename... Args>
Error failure(fmt::format_string<Args...> format, Args&&... args) {
  return {Fault::kFailed, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Error bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return {Fault::kBadInput, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Error denied(fmt::format_string<Args...> format, Args&&... args) {
  return {Fault::kDenied, fmt::format(format, std::forward<Args>(args)...)};
}

// "<action>: <the system's words for errno>".
Error os_failure(std::string_view action, int number = errno);

// Runs `step`, and puts "<place>: " before the message of any Error that it throws.
template <typename Step>
auto at_place(std::string_view place, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw Error(error.fault(), fmt::format("{}: {}", place, error.what()));
  }
}

// A user's text in quotes, with control characters escaped and cut short, so that it cannot
// forge a log line or move a terminal's cursor.
std::string quote(std::string_view text);

// `did you mean "<the nearest of known>"?`
std::string did_you_mean(std::string_view typed, std::span<const std::string_view> known);

}  // namespace allot
