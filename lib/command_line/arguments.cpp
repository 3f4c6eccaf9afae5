#include "lib/command_line/arguments.h"

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>

#include "lib/errors/error.h"

namespace allot {
namespace {

namespace po = boost::program_options;

std::string_view long_name(const Flag& flag) {
  return std::string_view(flag.name).substr(0, flag.name.find(','));
}

po::options_description describe(const Syntax& syntax) {
  po::options_description options;
  options.add_options()("help,h", "");
  for (const Flag& flag : syntax.flags) {
    if (flag.example.empty()) {
      options.add_options()(flag.name.c_str(), "");
    } else if (flag.value_optional) {
      options.add_options()(flag.name.c_str(), po::value<std::string>()->implicit_value(""));
    } else {
      options.add_options()(flag.name.c_str(), po::value<std::string>());
    }
  }
  return options;
}

std::vector<po::option> parse(const Syntax& syntax, const std::vector<std::string>& words) {
  // Boost refuses "--flag=", which is how kubelet's users clear a list.
  const auto own_forms = [](std::vector<std::string>& rest) {
    std::vector<po::option> found;
    if (rest[0].starts_with("--") && rest[0].find('=') == rest[0].size() - 1) {
      found.emplace_back(rest[0].substr(2, rest[0].size() - 3), std::vector<std::string>{""});
      rest.erase(rest.begin());
    }
    return found;
  };
  const po::options_description options = describe(syntax);
  try {
    return po::command_line_parser(words)
        .options(options)
        .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
        .extra_style_parser(own_forms)
        .run()
        .options;
  } catch (const po::unknown_option& error) {
    std::vector<std::string> names{"--help"};
    for (const Flag& flag : syntax.flags) names.push_back(fmt::format("--{}", long_name(flag)));
    const std::string typed = error.get_option_name().substr(0, error.get_option_name().find('='));
    throw bad_input("unknown flag {}; {}", quote(typed),
                    did_you_mean(typed, std::vector<std::string_view>(names.begin(), names.end())));
  } catch (const po::error& error) {
    throw bad_input("{}; see '{} --help'", error.what(), syntax.program);
  }
}

// The index of the word at which flag parsing stops: "--", or the start of the user's own command,
// as in `allot run ls -l`. The words from there on are never read as allot's flags.
std::size_t first_operand(const Syntax& syntax, const std::vector<std::string>& words) {
  std::size_t at = 0;
  for (; at < words.size() && words[at] != "--"; ++at) {
    if (!words[at].starts_with('-')) {
      // The shell splits "cpu=1, memory=1Gi" into two words. The second one is not an operand.
      if (at > 0 && words[at - 1].ends_with(',') &&
          words[at].find_first_of("=<") != std::string::npos) {
        continue;
      }
      if (syntax.operands.ends_with("...")) break;
    }
    for (const Flag& flag : syntax.flags) {
      if (!flag.example.empty() && !flag.value_optional && at + 1 < words.size() &&
          words[at] == fmt::format("--{}", long_name(flag))) {
        ++at;
        break;
      }
    }
  }
  return at;
}

}  // namespace

Arguments::Arguments(const Syntax& syntax, const std::vector<std::string>& words) {
  const auto end = words.begin() + static_cast<std::ptrdiff_t>(first_operand(syntax, words));
  for (const po::option& option : parse(syntax, {words.begin(), end})) {
    const std::string value = option.value.empty() ? "" : option.value[0];
    if (option.position_key < 0) {
      const bool bare = option.value.empty();
      flags_.emplace_back(option.string_key, bare ? "true" : value);
    } else if (!flags_.empty() && flags_.back().second.ends_with(',')) {
      flags_.back().second += value;
    } else {
      operands_.push_back(value);
    }
  }
  operands_.insert(operands_.end(), end != words.end() && *end == "--" ? end + 1 : end,
                   words.end());
  if (syntax.operands.empty() && !operands_.empty()) {
    throw bad_input("unexpected {}; see '{} --help'", quote(operands_[0]), syntax.program);
  }
}

std::vector<std::string> Arguments::all(std::string_view flag) const {
  std::vector<std::string> values;
  for (const auto& [name, value] : flags_) {
    if (name == flag) values.push_back(value);
  }
  return values;
}

std::optional<std::string> Arguments::last(std::string_view flag) const {
  const auto values = all(flag);
  return values.empty() ? std::nullopt : std::optional{values.back()};
}

std::string help_text(const Syntax& syntax) {
  std::string text =
      fmt::format("Usage: {} [flags]{}{}\n\n{}\n\nFlags:\n", syntax.program,
                  syntax.operands.empty() ? "" : " ", syntax.operands, syntax.summary);
  for (const Flag& flag : syntax.flags) {
    const bool has_short = long_name(flag) != flag.name;
    const bool shows_value = !flag.example.empty() && !flag.value_optional;
    text += fmt::format("  {}--{}{}{}\n        {}\n",
                        has_short ? fmt::format("-{}, ", flag.name.back()) : "", long_name(flag),
                        shows_value ? " " : "", shows_value ? flag.example : "", flag.help);
  }
  return text;
}

}  // namespace allot
