#include "api/json.h"
#include "cli/agent_client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "resources/signal.h"

namespace allot::cli {
namespace {

std::string event_text(const api::Event& event) {
  std::string readings;
  for (const auto& [name, value] : api::sorted(event.readings()))
    readings += fmt::format(", {} {}", name, value);
  Table ranking;
  if (!event.ranking().empty())
    ranking.add({"  RANK", "WORKLOAD", "USAGE", "REQUEST", "GROWTH", "WITHIN", "PRIORITY"});
  const std::string unit = is_counted(event.signal()) ? kPid : kMemory;
  int place = 0;
  for (const api::Rank& rank : event.ranking()) {
    ranking.add({fmt::format("  {}", ++place), rank.workload(), rounded(unit, rank.usage()),
                 rounded(unit, rank.request()), rounded(unit, rank.growth()),
                 rank.growth_period().empty() ? "-" : rank.growth_period(),
                 std::to_string(rank.priority())});
  }
  return fmt::format("{}  {} {}\n  {}\n  signal {}{}\n{}", event.time(),
                     colourise(Colour::kBold, event.type()), event.workload(), event.message(),
                     event.signal(), readings, ranking.text());
}

int events(const Arguments& arguments) {
  const bool json = output_format(arguments) == "json";
  const auto list = AgentClient{arguments}.call(&AgentStub::ListEvents);
  if (json || list.items().empty()) {
    fmt::print("{}", json ? api::to_json(list) : "No events.\n");
    return 0;
  }
  const char* separator = "";
  for (const api::Event& event : list.items())
    fmt::print("{}{}", std::exchange(separator, "\n"), event_text(event));
  return 0;
}

}  // namespace

Command events_command() {
  return {{"allot events",
           "",
           "Show each eviction and shortage, oldest first.",
           {output_flag(), api::run_dir_flag()}},
          events};
}

}  // namespace allot::cli
