#include "lib/command_line/program.h"

namespace allot {

int exit_code(ErrorKind kind) {
  constexpr int kTryAgainLater = 75;
  return kind == ErrorKind::kBadInput ? 2 : kind == ErrorKind::kNoRoom ? kTryAgainLater : 1;
}

int run_program(std::string_view name, int count, char** words,
                const std::function<int(const std::vector<std::string>&)>& body) {
  try {
    const int code = body({words + 1, words + count});
    if (std::fflush(stdout) != 0) throw os_failure("cannot write the output");
    return code;
  } catch (const std::exception& error) {
    std::fputs(fmt::format("{}: {}\n", name, error.what()).c_str(), stderr);
    const auto* own = dynamic_cast<const Error*>(&error);
    return exit_code(own != nullptr ? own->kind() : ErrorKind::kFailed);
  }
}

void print_version(std::string_view program) { fmt::print("{} {}\n", program, ALLOT_VERSION); }

bool print_help_or_version(const Syntax& syntax, const Arguments& arguments) {
  if (arguments.has("help")) {
    fmt::print("{}", help_text(syntax));
  } else if (arguments.has("version")) {
    print_version(syntax.program);
  }
  return arguments.has("help") || arguments.has("version");
}

}  // namespace allot
