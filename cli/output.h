#pragma once

#include <string>
#include <vector>

#include "lib/command_line/arguments.h"
#include "resources/resource.h"

// Text for people: tables, bars and colour.
namespace allot::cli {

Flag output_flag(const std::string& formats = "json");
// "" for text. Refuses a format that is not among `formats`.
std::string output_format(const Arguments& arguments, std::string_view formats = "json");

// The values of a flag such as --request, which may be repeated.
Resources resources_of(const Arguments& arguments, const std::string& flag);

enum class Colour { kRed = 31, kGreen = 32, kYellow = 33, kBold = 1 };
// Only on a terminal, and not under NO_COLOR.
std::string paint(Colour colour, const std::string& text);

// Columns as wide as their widest cell.
class Table {
 public:
  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  std::string text() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

// Each part of `whole` in its own mark, then blanks. A part that is not zero gets at least one.
std::string bar(Amount whole, const std::vector<std::pair<Amount, char>>& parts, int width);

// A quantity from the API, rounded for people.
std::string rounded(const std::string& resource, const std::string& quantity);

}  // namespace allot::cli
