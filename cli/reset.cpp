#include <unistd.h>

#include "agent/offline/offline.h"
#include "api/agent_paths.h"
#include "cgroups/machine.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "systemd/bus_manager.h"

namespace allot::cli {
namespace {

void stop_service() {
  EventLoop loop;
  std::optional<Outcome> outcome;
  const auto manager = systemd::connect_system_manager(loop);
  manager->stop("allotd.service", [&](const Outcome& error) { outcome = error; });
  loop.run_until([&] { return outcome.has_value(); });
  if (*outcome) throw failure("cannot stop allotd.service: {}", (*outcome)->what());
}

int reset(const Arguments& arguments) {
  const api::AgentPaths paths = api::read_agent_paths(arguments);
  const bool usual = paths.run_dir == api::kDefaultRunDir;
  if (usual != (paths.state_dir == api::kDefaultStateDir) && !arguments.has("state-dir")) {
    throw bad_input("give the agent's --state-dir along with its --run-dir");
  }
  if (usual && ::geteuid() != 0) throw failure("this needs root; repeat it with sudo");
  const DelayedNotice notice{"waiting for systemd"};
  // Stop the agent first, because a running one would set the limits again.
  const bool stops = usual && cgroups::Machine{""}.runs_systemd();
  const bool was_running = api::agent_is_running(paths.run_dir);
  if (stops) stop_service();
  if (api::agent_is_running(paths.run_dir))
    throw failure("an allotd is still running with {}; stop it first", paths.run_dir);

  const std::vector<std::string> released = agent::reset_limits(paths);
  for (const std::string& unit : released) fmt::print("released {}\n", unit);
  if (released.empty()) fmt::print("allot had set no limits\n");
  if (was_running) {
    fmt::print(
        "allotd is stopped until the next boot; to keep it off, run 'systemctl disable allotd'\n");
  }
  return 0;
}

}  // namespace

Command reset_command() {
  return {{"allot reset",
           "",
           "Stop the agent, and remove every limit and override that allot set.\nNo workload is "
           "stopped, and your own settings stay.",
           {api::run_dir_flag(), {"state-dir", api::kDefaultStateDir, "the agent's state"}}},
          reset};
}

}  // namespace allot::cli
