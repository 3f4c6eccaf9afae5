#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <functional>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace allot {

// The kind decides a program's exit code: 2 for kBadInput, 75 for kNoRoom, and otherwise 1.
enum class ErrorKind { kFailed, kBadInput, kNoRoom, kDenied };

// The exception that allot's code throws. Its message is for users, and should say where the
// problem is and how to fix it.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

// How an operation ended: with an error, or with nothing if it succeeded.
using Outcome = std::optional<Error>;
using Done = std::function<void(const Outcome&)>;

template <typename... Args>
Error failure(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::kFailed, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Error bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::kBadInput, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Error denied(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::kDenied, fmt::format(format, std::forward<Args>(args)...)};
}

// An Error with the message "<action>: <description of the errno value `number`>".
Error os_failure(std::string_view action, int number = errno);

// Runs `step`, and puts "<place>: " before the message of any Error that it throws.
template <typename Step>
auto at_place(std::string_view place, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{}: {}", place, error.what()));
  }
}

// Runs `step`, and returns the Error that it throws, if any.
Outcome outcome_of(const std::function<void()>& step);

// Runs `step`, and rethrows any Error with the kind kBadInput, as suits a failure to read a file
// that the user named.
void as_bad_input(const std::function<void()>& step);

// A user's text in quotes, with control characters escaped and cut short, so that it cannot
// forge a log line or move a terminal's cursor.
std::string quote(std::string_view text);

// Returns `did you mean "NAME"?`, where NAME is the entry of `known` that is nearest to `typed`.
std::string did_you_mean(std::string_view typed, std::span<const std::string_view> known);

}  // namespace allot
