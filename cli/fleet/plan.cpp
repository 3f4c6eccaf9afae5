#include <algorithm>

#include "api/json.h"
#include "cli/commands.h"
#include "cli/fleet/source_files.h"
#include "cli/fleet/tables.h"
#include "cli/page.h"
#include "cli/progress.h"
#include "cluster/documents/offline.h"
#include "cluster/plan/status.h"
#include "settings/program.h"

namespace allot {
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
  Planner planner;
  const auto documents =
      read_fleet_documents(read_source_files(arguments, kLargestPlan), kLargestPlan);
  load_documents(documents, planner);
  if (std::ranges::count(documents, "NodeConfig", &Document::kind) > 0) {
    tell_progress("NodeConfigs are passed over; each Node's allocatable counts as it is written");
  }
  planner.plan(wall_now());
  api::WorkloadStatusList list;
  bool is_whole = true;
  for (const auto& [name, placement] : planner.model().workloads) {
    *list.add_items() = decisions_of(planner.model(), placement);
    is_whole &= placement.placed == placement.asked;
  }
  fmt::print("{}", json ? to_json(list) : plan_text(list));
  return is_whole ? 0 : exit_code(Fault::kNoRoom);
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

}  // namespace allot
