
#include "api/json.h"
#include "cli/commands.h"
#include "cli/fleet/source_files.h"
#include "cli/fleet/tables.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cluster/offline/offline.h"
#include "lib/command_line/program.h"

namespace allot::cli {
namespace {

std::string plan_text(const api::WorkloadStatusList& plan) {
  if (plan.items().empty()) return "No workloads.\n";
  Table table;
  table.add({"NAME", "PLACED", "PENDING", "NODES", "GROUPS", "REASON"});
  for (const api::WorkloadStatus& one : plan.items()) {
    table.add({one.name(), std::to_string(one.replicas() - one.pending()),
               std::to_string(one.pending()), std::to_string(one.decisions_size()),
               groups_text(one), one.reason()});
  }
  return table.text();
}

int plan(const Arguments& arguments) {
  const bool json = output_format(arguments) == "json";
  const auto [list, places_all, ignores_configs] =
      cluster::plan_offline(read_source_files(arguments, api::kLargestPlan));
  if (ignores_configs) {
    print_progress("NodeConfigs are passed over; each Node's allocatable counts as it is written");
  }

  fmt::print("{}", json ? api::to_json(list) : plan_text(list));
  return places_all ? 0 : exit_code(ErrorKind::kNoRoom);
}

}  // namespace

Command plan_command() {
  return {
      {"allot plan",
       "[FILE]",
       "Show where replicas would go, with no hub.\nThe files also hold the nodes, as documents of "
       "kind Node. It exits 75 if any replica is pending.",
       {filename_flag(), output_flag()}},
      plan};
}

}  // namespace allot::cli
