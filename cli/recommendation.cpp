#include "cli/recommendation.h"

#include "lib/errors/error.h"
#include "lib/text/duration.h"

namespace allot::cli {
namespace {

// A shorter history could miss nightly jobs.
constexpr std::chrono::hours kMinHistory{24};
constexpr int kHeadroomPercent = 125;

}  // namespace

api::Recommendation recommend(const api::History& history) {
  std::chrono::seconds watched{};
  Resources observed;
  std::vector<Amount> cpu;
  for (const auto& period : history.periods()) {
    watched += std::chrono::seconds{period.seconds()};
    observed[kMemory] = std::max(observed[kMemory], Amount{period.memory_bytes()});
    observed[kPid] = std::max(observed[kPid], Amount{period.tasks()});
    cpu.emplace_back(period.millicores());
  }
  api::Recommendation result;
  result.set_watched(format_duration(watched));
  if (watched < kMinHistory) {
    result.set_message(
        fmt::format("too little history: the system has been watched for {}, and a "
                    "recommendation needs {}",
                    result.watched(), format_duration(kMinHistory)));
    return result;
  }
  // Too little CPU only slows the system for a while, so its rare peaks are left out.
  std::ranges::sort(cpu);
  observed[kCpu] = cpu[(cpu.size() - 1) * 95 / 100];
  *result.mutable_observed() = api::to_quantities(observed);
  *result.mutable_system_reserved() = api::to_quantities({
      {kCpu, std::max(observed[kCpu].percent(kHeadroomPercent).rounded_up_to(50_mcpu), 100_mcpu)},
      {kMemory, observed[kMemory].percent(kHeadroomPercent).rounded_up_to(64_MiB)},
      {kPid, std::max(observed[kPid].percent(200).rounded_up_to(Amount{100}), Amount{1000})},
  });
  result.set_message(
      "memory is the peak and a quarter; cpu the 95th percentile of half-hour averages and a "
      "quarter; pid twice the peak");
  return result;
}

}  // namespace allot::cli
