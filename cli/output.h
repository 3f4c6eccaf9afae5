#pragma once

#include <fmt/core.h>

#include <future>
#include <string>
#include <vector>

#include "api/fields.h"
#include "lib/command_line/arguments.h"

// What the commands share for input and output: the -o flag, tables, bars, colour and progress
// messages.
namespace allot::cli {

// The -o flag. `formats` lists the formats besides text, separated by "|".
Flag output_flag(const std::string& formats = "json");
// The format that -o asks for, or "" for text. Throws if it is not among `formats`.
std::string output_format(const Arguments& arguments, std::string_view formats = "json");

// Parses a flag such as --request. If the flag is repeated, the last amount of a resource wins.
Resources resources_of(const Arguments& arguments, const std::string& flag);

enum class Colour { kRed = 31, kGreen = 32, kYellow = 33, kBold = 1 };
// Adds colour codes to `text`, if stdout is a terminal and NO_COLOR is not set.
std::string colourise(Colour colour, const std::string& text);

// Formats rows of cells, with each column as wide as its widest cell.
class Table {
 public:
  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  std::string text() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

// Draws a bar such as "[RRe====  ]", `width` characters wide. Each part fills its share of `whole`
// with its own character, and a part that is not zero is at least one character wide.
std::string bar(Amount whole, const std::vector<std::pair<Amount, char>>& parts, int width);

// Rounds a quantity from the API for display: "29196Mi" gives "28.51Gi".
std::string rounded(const std::string& resource, const std::string& quantity);
// The same for one entry of `amounts`, or "-" if there is none.
std::string rounded_or_dash(const api::Quantities& amounts, const std::string& resource);

inline void print_progress(std::string_view text) { fmt::print(stderr, "allot: {}\n", text); }

// Prints `text` as progress if this object still exists one second after its construction.
class DelayedNotice {
 public:
  explicit DelayedNotice(const std::string& text)
      : waiter_(std::async(std::launch::async, [text, ended = ended_.get_future()] {
          if (ended.wait_for(std::chrono::seconds{1}) == std::future_status::timeout)
            print_progress(text);
        })) {}
  DelayedNotice(const DelayedNotice&) = delete;
  ~DelayedNotice() { ended_.set_value(); }

 private:
  mutable std::promise<void> ended_;
  std::future<void> waiter_;
};

}  // namespace allot::cli
