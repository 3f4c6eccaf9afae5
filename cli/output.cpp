#include "cli/output.h"

#include <unistd.h>

#include "lib/errors/error.h"
#include "lib/text/strings.h"
#include "resources/resource.h"

namespace allot::cli {
namespace {

// The width of a cell on screen, which does not count colour codes.
std::size_t width_of(std::string_view cell) {
  std::size_t width = cell.size();
  for (std::size_t at = cell.find('\033'); at != std::string_view::npos;
       at = cell.find('\033', at + 1)) {
    width -= cell.find('m', at) - at + 1;
  }
  return width;
}

}  // namespace

Flag output_flag(const std::string& formats) {
  return {"output,o", formats, "print this instead of text"};
}

std::string output_format(const Arguments& arguments, std::string_view formats) {
  std::string format = arguments.last("output").value_or("");
  if (format.starts_with('=')) format.erase(0, 1);  // -o=json
  if (format.empty() || format == "text") return "";
  if (std::ranges::count(split(formats, "|"), format) > 0) return format;
  throw bad_input("cannot print {}; use -o {}", quote(format), formats);
}

std::string colourise(Colour colour, const std::string& text) {
  const char* refused = std::getenv("NO_COLOR");
  if (::isatty(STDOUT_FILENO) == 0 || (refused != nullptr && *refused != '\0')) return text;
  return fmt::format("\033[{}m{}\033[0m", static_cast<int>(colour), text);
}

std::string Table::text() const {
  std::vector<std::size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += row[i];
      if (i + 1 < row.size()) line.append(widths[i] - width_of(row[i]) + 2, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string bar(Amount whole, const std::vector<std::pair<Amount, char>>& parts, int width) {
  std::string marks;
  Amount reached;
  for (const auto& [amount, mark] : parts) {
    if (amount.is_zero()) continue;
    reached += amount;
    const auto end =
        whole.is_zero() ? width : std::min(reached, whole).scaled(width, whole.count()).count();
    marks.resize(std::max(static_cast<std::size_t>(end), marks.size() + 1), mark);
  }
  marks.resize(static_cast<std::size_t>(width), ' ');
  return "[" + marks + "]";
}

std::string rounded(const std::string& resource, const std::string& quantity) {
  return format_rounded(resource, parse_amount(resource, quantity));
}

std::string rounded_or_dash(const api::Quantities& amounts, const std::string& resource) {
  return amounts.contains(resource) ? rounded(resource, amounts.at(resource)) : "-";
}

Resources resources_of(const Arguments& arguments, const std::string& flag) {
  Resources resources;
  for (const std::string& text : arguments.all(flag)) {
    for (const auto& [name, amount] :
         at_place("--" + flag, [&] { return parse_resources(text); })) {
      resources[name] = amount;
    }
  }
  return resources;
}

}  // namespace allot::cli
