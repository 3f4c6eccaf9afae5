#include "agent/offline/offline.h"
#include "api/json.h"
#include "cli/commands.h"
#include "cli/explanation.h"
#include "cli/output.h"
#include "lib/errors/error.h"

namespace allot::cli {
namespace {

int run_explain(const Arguments& arguments) {
  const std::string format = output_format(arguments, "json|kubelet");
  std::optional<Resources> described;
  if (arguments.has("capacity")) described = resources_of(arguments, "capacity");
  if (format == "kubelet") {
    fmt::print("{}", agent::explain_for_kubelet(arguments, described));
  } else {
    const api::NodeStatus status = agent::explain(arguments, described);
    fmt::print("{}", format == "json" ? api::to_json(status) : explanation(status));
  }
  return 0;
}

}  // namespace

Command explain_command() {
  std::vector<Flag> flags{output_flag("json|kubelet"),
                          {"capacity", "cpu=16,memory=32Gi",
                           "describe this machine instead, without the default files"}};
  std::ranges::move(agent::explain_flags(), std::back_inserter(flags));
  return {{"allot explain", "",
           "Show how capacity is divided, and where each figure comes from.\nIt needs no agent and "
           "no root, and changes nothing.",
           flags},
          run_explain};
}

}  // namespace allot::cli
