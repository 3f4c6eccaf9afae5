#include "api/json.h"
#include "api/values.h"
#include "cli/commands.h"
#include "cli/fleet/hub_client.h"
#include "cli/fleet/waiting.h"

namespace allot::cli {
namespace {

std::string moves_text(const api::MoveList& moves) {
  if (moves.items().empty()) {
    return "No move that the policy allows would help. It passes over workloads that are moving "
           "or\nfailing, and those that its evictor's selector, minAge or minReplicas keeps.\n";
  }
  Table table;
  table.add({"WORKLOAD", "FROM", "TO", "REASON"});
  for (const api::Move& move : moves.items())
    table.add({move.workload(), move.from(), move.to(), move.reason()});
  return table.text();
}

int rebalance(const Arguments& arguments) {
  const bool json = output_format(arguments) == "json";
  const Duration timeout = timeout_of(arguments);
  api::RebalanceRequest request;
  if (const auto policy = arguments.last("policy")) request.set_policy(parse_fleet_name(*policy));
  request.set_dry_run(arguments.has("dry-run"));
  const HubClient hub{arguments};
  const auto moves = hub.call(&HubStub::Rebalance, request);
  fmt::print("{}", json ? api::to_json(moves) : moves_text(moves));
  if (!arguments.has("wait") || request.dry_run() || moves.items().empty()) return 0;

  std::fflush(stdout);
  std::vector<std::string> workloads;
  std::vector<std::string> sources;
  for (const api::Move& move : moves.items()) {
    workloads.push_back(move.workload());
    sources.push_back(move.from());
  }
  wait_until_done(timeout, [&]() -> std::string {
    for (const auto all = hub.call(&HubStub::GetWorkloads, names_of(workloads));
         const auto& one : all.items()) {
      if (one.state() != "Moving") continue;
      return fmt::format("the replacement of {} to be ready{}{}", one.name(),
                         one.message().empty() ? "" : ": ", one.message());
    }
    for (const auto nodes = hub.call(&HubStub::GetNodes, names_of(sources));
         const auto& node : nodes.items()) {
      if (api::is_true(node, kReady) && !node.bundle().current())
        return "the replicas to stop on " + node.name();
    }
    return "";
  });
  return 0;
}

}  // namespace

Command rebalance_command() {
  return {{"allot rebalance", "",
           "Move replicas to where they should be, in one cycle.\nWithout a RebalancePolicy it "
           "restores each workload's distribution.",
           with_hub_flags({{"dry-run", "", "only list the moves"},
                           {"wait", "", "return once they are done"},
                           timeout_flag(),
                           {"policy", "NAME", "run this policy alone"},
                           output_flag()})},
          rebalance};
}

}  // namespace allot::cli
