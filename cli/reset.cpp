#include <unistd.h>

#include "agent/release.h"
#include "agent/run_folder.h"
#include "cgroups/machine.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "systemd/bus_manager.h"

namespace allot {
namespace {

void stop_service() {
  EventLoop loop;
  std::optional<Outcome> outcome;
  const auto manager = connect_system_manager(loop, [] {});
  manager->stop("allotd.service", [&](const Outcome& error) { outcome = error; });
  loop.run_until([&] { return outcome.has_value(); });
  if (*outcome) throw failure("cannot stop allotd.service: {}", (*outcome)->what());
}

int reset(const Arguments& arguments) {
  const Places places = read_places(arguments);
  const bool usual = places.run_dir == kDefaultRunDir;
  if (usual != (places.state_dir == kDefaultStateDir) && !arguments.has("state-dir")) {
    throw bad_input("give the agent's --state-dir along with its --run-dir");
  }
  if (usual && ::geteuid() != 0) throw failure("this needs root; repeat it with sudo");
  const LateNotice notice{"waiting for systemd"};
  // A running agent would put everything back.
  const bool stops = usual && Machine{""}.runs_systemd();
  const bool was_running = agent_is_running(places.run_dir);
  if (stops) stop_service();
  if (agent_is_running(places.run_dir))
    throw failure("an allotd is still running with {}; stop it first", places.run_dir);

  const std::vector<std::string> released = release_everything(places);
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
           {run_dir_flag(), {"state-dir", kDefaultStateDir, "the agent's state"}}},
          reset};
}

}  // namespace allot
