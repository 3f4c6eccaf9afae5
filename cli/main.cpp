#include "cli/commands.h"
#include "cli/output.h"
#include "lib/command_line/program.h"
#include "lib/errors/error.h"

namespace allot::cli {
namespace {

std::string_view name_of(const Command& command) {
  return std::string_view(command.syntax.program).substr(sizeof "allot");
}

void print_overview(const std::vector<Command>& commands) {
  Table table;
  for (const Command& command : commands) {
    const std::string& summary = command.syntax.summary;
    table.add({fmt::format("  {}", name_of(command)), summary.substr(0, summary.find('\n'))});
  }
  fmt::print(
      "Usage: allot COMMAND [flags]\n\nShares a machine between its system and its "
      "workloads, and manages a fleet of them.\n\nCommands:\n{}\nSee 'allot COMMAND --help' for "
      "its flags.\n",
      table.text());
}

int run(std::vector<std::string> words) {
  const std::vector<Command> commands{
      explain_command(),   status_command(),    run_command(),     ps_command(),
      stop_command(),      events_command(),    set_command(),     unset_command(),
      doctor_command(),    recommend_command(), reset_command(),   join_command(),
      leave_command(),     token_command(),     context_command(), apply_command(),
      get_command(),       describe_command(),  delete_command(),  scale_command(),
      cordon_command(),    uncordon_command(),  drain_command(),   label_command(),
      rebalance_command(), plan_command()};
  // As with kubectl, the flags that pick the agent or the hub may come before the command.
  std::size_t before = 0;
  while (before < words.size()) {
    const std::string flag = words[before].substr(0, words[before].find('='));
    if (flag != "--run-dir" && flag != "--context" && flag != "--hub") break;
    before += flag == words[before] ? 2 : 1;
  }
  if (words.size() <= before) throw bad_input("no command is given; see 'allot --help'");
  std::string name = words[before];
  words.erase(words.begin() + static_cast<std::ptrdiff_t>(before));
  if (name == "help" && !words.empty()) name = std::exchange(words[0], "--help");
  if (name == "help" || name == "--help" || name == "-h") {
    print_overview(commands);
    return 0;
  }
  if (name == "version" || name == "--version") {
    print_version("allot");
    return 0;
  }

  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    names.push_back(name_of(command));
    if (names.back() != name) continue;
    const Arguments arguments{command.syntax, words};
    return print_help_or_version(command.syntax, arguments) ? 0 : command.run(arguments);
  }
  throw bad_input("unknown command {}; {}", quote(name), did_you_mean(name, names));
}

}  // namespace
}  // namespace allot::cli

int main(int count, char** words) {
  return allot::run_program("allot", count, words, allot::cli::run);
}
