#include "api/json.h"
#include "cli/commands.h"
#include "cli/fleet/hub_client.h"
#include "cli/fleet/kinds.h"
#include "cli/fleet/tables.h"
#include "cli/output.h"

namespace allot::cli {
namespace {

void watch(const HubClient& hub, const Selection& selection, bool json) {
  if (selection.kind.name != "workload" || selection.names.size() != 1) {
    throw bad_input("--watch follows one workload; write 'allot get workload NAME --watch'");
  }
  bool is_first = true;
  hub.watch(names_of(selection.names), [&](const api::WorkloadStatus& status) {
    api::WorkloadStatusList list;
    *list.add_items() = status;
    const std::string table = table_of(list);
    fmt::print("{}", json
                         ? api::to_json_line(list)
                         : table.substr(std::exchange(is_first, false) ? 0 : table.find('\n') + 1));
    return std::fflush(stdout) == 0;
  });
}

int show(const Arguments& arguments,
         std::string (*FleetKind::*as_text)(const google::protobuf::Message&)) {
  const bool json = output_format(arguments) == "json";
  const Selection selection = parse_selection(arguments.operands());
  const HubClient hub{arguments};
  if (arguments.has("watch")) {
    watch(hub, selection, json);
    return 0;
  }
  const auto list = selection.kind.fetch(hub, names_of(selection.names));
  fmt::print("{}", json ? api::to_json(*list) : (selection.kind.*as_text)(*list));
  return 0;
}

}  // namespace

Command get_command() {
  return {
      {"allot get", "KIND [NAME]",
       "List what the hub holds.\nThe kinds are nodes, configs, workloads, tenants, quotasources, "
       "rebalancepolicies, tokens and contexts.",
       with_hub_flags({output_flag(), {"watch,w", "", "follow one workload's changes"}})},
      [](const Arguments& arguments) { return show(arguments, &FleetKind::table); }};
}

Command describe_command() {
  return {{"allot describe", "KIND [NAME]", "Show a node, config, workload or tenant in full.",
           with_hub_flags({output_flag()})},
          [](const Arguments& arguments) { return show(arguments, &FleetKind::description); }};
}

}  // namespace allot::cli
