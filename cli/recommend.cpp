#include "api/json.h"
#include "cli/agent_client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/recommendation.h"

namespace allot::cli {
namespace {

constexpr int kChartColumns = 56;

// Draws a sparkline. Each column covers one or more periods, and shows their highest value.
std::string chart(const api::History& history,
                  std::int64_t (api::History::Period::*field)() const) {
  constexpr std::array<const char*, 8> kLevels{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const int count = history.periods_size();
  std::vector<std::int64_t> peaks(std::min(count, kChartColumns));
  for (int i = 0; i < count; ++i) {
    std::int64_t& peak = peaks[i * peaks.size() / count];
    peak = std::max(peak, (history.periods(i).*field)());
  }
  const std::int64_t top = std::max<std::int64_t>(*std::ranges::max_element(peaks), 1);
  std::string text;
  for (const std::int64_t peak : peaks) text += kLevels.at(Amount{peak}.scaled(7, top).count());
  return text;
}

std::string drop_in(const api::History& history, const api::Recommendation& advice) {
  Table evidence;
  for (const auto& [name, field] : {std::pair{kMemory, &api::History::Period::memory_bytes},
                                    std::pair{kCpu, &api::History::Period::millicores},
                                    std::pair{kPid, &api::History::Period::tasks}}) {
    evidence.add({fmt::format("#   {}", name), rounded(name, advice.observed().at(name)),
                  chart(history, field)});
  }
  std::string text = fmt::format(
      "# What all but the workloads used, over {} since {}:\n{}# Below, {}.\n"
      "# Save this as /etc/allot/config.d/50-recommended.yaml, then: systemctl reload "
      "allotd\nsystemReserved:\n",
      advice.watched(), format_time(from_seconds(history.periods(0).start())), evidence.text(),
      advice.message());
  for (const auto& [name, quantity] : api::sorted(advice.system_reserved()))
    text += fmt::format("  {}: {}\n", name, quantity);
  return text;
}

int print_recommendation(const Arguments& arguments) {
  const bool json = output_format(arguments) == "json";
  const auto history = AgentClient{arguments}.call(&AgentStub::GetHistory);
  const api::Recommendation advice = recommend(history);
  // Without a recommendation, the message is a YAML comment, so the output is still a valid
  // drop-in.
  fmt::print("{}", json ? api::to_json(advice)
                   : advice.system_reserved().empty()
                       ? fmt::format("# There is {}.\n", advice.message())
                       : drop_in(history, advice));
  return 0;
}

}  // namespace

Command recommend_command() {
  return {{"allot recommend",
           "",
           "Propose a reservation from what the system has really used.",
           {output_flag(), api::run_dir_flag()}},
          print_recommendation};
}

}  // namespace allot::cli
