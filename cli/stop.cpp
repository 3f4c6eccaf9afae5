#include "cli/agent_client.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "lib/text/strings.h"

namespace allot::cli {
namespace {

int stop(const Arguments& arguments) {
  if (arguments.operands().empty()) throw bad_input("name the workload to stop; see 'allot ps'");
  for (const std::string& name : arguments.operands()) {
    api::StopRequest request;
    if (!is_word(name, "-_.@:\\"))
      throw bad_input("{} is not a workload's name; see 'allot ps'", quote(name));
    request.set_name(name);
    const DelayedNotice notice{fmt::format("waiting for {} to stop", quote(name))};
    AgentClient{arguments}.call(&AgentStub::Stop, request, std::nullopt);
  }
  return 0;
}

}  // namespace

Command stop_command() {
  return {{"allot stop", "NAME", "Stop a workload, and free its room.", {api::run_dir_flag()}},
          stop};
}

}  // namespace allot::cli
