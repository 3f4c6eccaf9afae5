// What one eviction decision costs: reading every workload's files, then checking thresholds and
// ranking.

#include <benchmark/benchmark.h>

#include <filesystem>

#include "agent/eviction/eviction_policy.h"
#include "agent/workloads/workload_lister.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"

namespace allot::agent {
namespace {

void decision(benchmark::State& state) {
  std::string root = std::filesystem::temp_directory_path() / "allot-bench-XXXXXX";
  if (::mkdtemp(root.data()) == nullptr) throw os_failure("cannot make a folder");
  Amount total;
  for (int number = 0; number < state.range(); ++number) {
    const std::string folder =
        fmt::format("{}/sys/fs/cgroup/allot.slice/{}.service/", root, number);
    const Amount usage = (1_MiB).scaled(1 + number * 7919 % 500, 1);
    total += usage;
    make_folder(folder);
    for (const auto& [name, text] :
         std::map<std::string, std::string>{{"cgroup.events", "populated 1\n"},
                                            {"memory.current", std::to_string(usage.count())},
                                            {"memory.low", number % 2 == 0 ? "0" : "104857600"},
                                            {"memory.stat", "active_file 0\ninactive_file 0\n"},
                                            {"pids.current", "3"}}) {
      replace_file(folder + name, text, Survives::kCrash);
    }
  }
  WorkloadLister lister{cgroups::Machine{root}, "/allot.slice"};
  EvictionPolicy policy;
  policy.set_rules({.eviction_limit = total - 1_MiB});
  while (state.KeepRunning()) {
    policy.observe({cgroups::MemoryUse{total, total, {}}}, lister.scan(Detail::kUsage).workloads,
                   monotonic_now());
    if (!policy.decide(policy.thresholds_met().at(0)).victim)
      state.SkipWithError("nobody was chosen");
  }
  std::filesystem::remove_all(root);
}

BENCHMARK(decision)->Arg(100)->Arg(1000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace allot::agent
