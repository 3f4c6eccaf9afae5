#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace allot {

struct Flag {
  std::string name;     // such as "output", or "output,o" to add the short form -o
  std::string example;  // a sample value for --help; empty if the flag takes no value
  std::string help;
  bool value_optional = false;  // then --flag means --flag=true
};

// What a program or one of its commands accepts. --help is always there.
struct Syntax {
  std::string program;  // the name in the usage line, such as "allot explain"
  std::string operands;
  std::string summary;
  std::vector<Flag> flags;
};

// A parsed command line.
class Arguments {
 public:
  // Refuses an unknown flag, with the nearest match, and operands where the syntax has none.
  Arguments(const Syntax& syntax, const std::vector<std::string>& words);

  bool has(std::string_view flag) const { return last(flag).has_value(); }
  std::optional<std::string> last(std::string_view flag) const;
  std::vector<std::string> all(std::string_view flag) const;
  // Flags and their values, in the order typed.
  const std::vector<std::pair<std::string, std::string>>& flags() const { return flags_; }
  // The words that are not flags or their values. Flag parsing stops at "--", and also at the first
  // operand if Syntax::operands ends in "...".
  const std::vector<std::string>& operands() const { return operands_; }

 private:
  std::vector<std::pair<std::string, std::string>> flags_;
  std::vector<std::string> operands_;
};

std::string help_text(const Syntax& syntax);

}  // namespace allot
