#include "cli/agent_link.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "text/words.h"

namespace allot {
namespace {

int stop(const Arguments& arguments) {
  if (arguments.operands().empty()) throw bad_input("name the workload to stop; see 'allot ps'");
  for (const std::string& name : arguments.operands()) {
    api::StopRequest request;
    if (!is_word(name, "-_.@:\\"))
      throw bad_input("{} is not a workload's name; see 'allot ps'", quote(name));
    request.set_name(name);
    const LateNotice notice{fmt::format("waiting for {} to stop", quote(name))};
    AgentLink{arguments}.call<api::Empty>("Stop", request, std::nullopt);
  }
  return 0;
}

}  // namespace

Command stop_command() {
  return {{"allot stop", "NAME", "Stop a workload, and free its room.", {run_dir_flag()}}, stop};
}

}  // namespace allot
