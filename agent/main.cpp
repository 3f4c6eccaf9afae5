#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <csignal>

#include "agent/local_service.h"
#include "agent/release.h"
#include "agent/run_folder.h"
#include "files/files.h"
#include "settings/program.h"
#include "systemd/journal.h"

namespace allot {
namespace {

// A machine whose systemd is stuck still gets its agent.
constexpr Duration kLongestStart = std::chrono::seconds{10};

Syntax syntax() {
  Syntax syntax{"allotd", "",
                "Computes this node's allocatable, enforces it through systemd, and reports it.",
                settings_flags()};
  syntax.flags.push_back(
      {"lift-tripwire", "", "lift the MemoryHigh that a dead agent left, and exit"});
  syntax.flags.push_back({"version", "", "print the version"});
  return syntax;
}

void prepare_process() {
  // SIGIO comes with a file lease.
  block_signals({SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGIO});
  // An arena for each thread, or a huge page for each stack, would be most of the agent's memory.
  ::mallopt(M_ARENA_MAX, 1);
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  // Left to itself the threshold rises, and large passing buffers then fragment the heap.
  ::mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

int run(const std::vector<std::string>& words) {
  const Arguments arguments{syntax(), words};
  if (answers_by_itself(syntax(), arguments)) return 0;
  const Places places = read_places(arguments);
  if (arguments.has("lift-tripwire")) {
    lift_tripwires(places);
    return 0;
  }
  // Bad settings are refused before anything is made.
  build_settings(read_files_and_flags(arguments, DefaultFiles::kRead));
  prepare_process();
  const RunFolderClaim claim{places.run_dir};
  make_folder(places.state_dir, 0711);  // Workloads pass through it to their scratch directories.

  EventLoop loop;
  Agent agent{loop, arguments, places};
  // Calls wait while the agent starts. While it stops they are dropped, and clients try again.
  bool serving = false;
  std::vector<CallHandle> waiting;
  const RpcServer server{{socket_path(places.run_dir)},
                         [&](Action action) { loop.post(std::move(action)); },
                         [&](const CallHandle& call) {
                           if (serving) {
                             serve(loop, agent, call);
                           } else {
                             waiting.push_back(call);
                           }
                         }};
  bool stopping = false;
  const SignalWatch terminate{loop, SIGTERM, [&] { stopping = true; }};
  const SignalWatch interrupt{loop, SIGINT, [&] { stopping = true; }};
  const SignalWatch hang_up{loop, SIGHUP, [&] { agent.reload(); }};
  loop.feed_watchdog();
  loop.run_until([&] { return stopping || agent.has_settled(); }, kLongestStart);
  // Code that has run once stays in memory, so that a shortage cannot page the agent out.
  if (agent.can_enforce()) ::mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
  notify_manager("READY=1");
  log(Severity::kInfo,
      "allocatable is " +
          format_resources(from_quantities(agent.upstreams().status().allocatable())),
      {{"ALLOT_EVENT", "Started"}});

  serving = true;
  for (const CallHandle& call : std::exchange(waiting, {})) serve(loop, agent, call);
  loop.run_until([&] { return stopping; });
  serving = false;
  notify_manager("STOPPING=1");
  agent.stop();
  return 0;
}

}  // namespace
}  // namespace allot

int main(int count, char** words) { return allot::run_program("allotd", count, words, allot::run); }
