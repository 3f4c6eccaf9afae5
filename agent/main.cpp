#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <systemd/sd-daemon.h>

#include <csignal>
#include <sstream>

#include "agent/cpu_priority.h"
#include "agent/local_service.h"
#include "agent/offline/offline.h"
#include "api/agent.grpc.pb.h"
#include "lib/command_line/program.h"
#include "lib/files/files.h"
#include "lib/log/log.h"
#include "lib/rpc/client.h"
#include "lib/rpc/server.h"
#include "lib/text/strings.h"
#include "systemd/bus_manager.h"

namespace allot::agent {
namespace {

// The agent reports that it has started after this long, even if systemd has not answered.
constexpr Duration kStartTimeout = std::chrono::seconds{10};
constexpr Duration kReloadTimeout = std::chrono::seconds{30};
// Each place in the queue costs about 400 bytes, whether or not it is used.
constexpr std::size_t kLogQueueSize = 128;

Syntax syntax() {
  Syntax syntax{"allotd", "",
                "Computes this node's allocatable, enforces it through systemd, and reports it.",
                settings_flags()};
  syntax.flags.insert(
      syntax.flags.end(),
      {log_level_flag(),
       {"lift-tripwire", "", "lift the MemoryHigh that a dead agent left, and exit"},
       {"reload", "PID", "make that agent read its settings again, and exit 2 if it refuses them"},
       {"version", "", "print the version"}});
  return syntax;
}

void prepare_process() {
  // The kernel sends SIGIO when a writer opens a file on which the agent holds a lease.
  block_signals({SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGIO});
  // An arena for each thread, or a huge page for each stack, would be most of the agent's memory.
  ::mallopt(M_ARENA_MAX, 1);
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  // glibc would otherwise raise this threshold, and large temporary buffers would then fragment
  // the heap.
  ::mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

// The agent's own command line says which run directory it uses.
void reload_agent(const std::string& pid) {
  if (!to_number<pid_t>(pid)) throw bad_input("--reload: {} is not a process id", quote(pid));
  std::istringstream command{read_file(fmt::format("/proc/{}/cmdline", pid))};
  command.ignore(std::numeric_limits<std::streamsize>::max(), '\0');  // the program's name
  std::vector<std::string> words;
  for (std::string word; std::getline(command, word, '\0');) words.push_back(word);
  const Arguments theirs{syntax(), words};
  RpcClient{{api::socket_path(api::read_agent_paths(theirs).run_dir)}, kReloadTimeout}.call(
      &api::Agent::Stub::Reload, api::Empty{});
}

int run(const std::vector<std::string>& words) {
  const Arguments arguments{syntax(), words};
  if (print_help_or_version(syntax(), arguments)) return 0;
  if (const auto pid = arguments.last("reload")) {
    reload_agent(*pid);
    return 0;
  }
  configure_logging(arguments, kLogQueueSize);
  const api::AgentPaths paths = api::read_agent_paths(arguments);
  const Host host = Host::detect(paths);
  if (!host.inability()) take_real_time_priority();
  if (arguments.has("lift-tripwire")) {
    lift_tripwires(paths);
    return 0;
  }
  // At a first start, bad settings are refused before any file or folder is made.
  if (!has_last_good_settings(paths))
    build_settings(read_files_and_flags(arguments, DefaultFiles::kRead));
  prepare_process();
  const api::RunDirLock lock{paths.run_dir};
  make_folder(paths.state_dir, 0711);  // Workloads pass through it to their scratch directories.

  EventLoop loop;
  const auto systemd = systemd::connect_system_manager(loop);
  Agent agent{loop, host, *systemd, arguments};
  // Calls wait while the agent starts. While it stops they are dropped, and clients try again.
  std::vector<CallHandle> waiting;
  const CallHandler keep_waiting = [&](const CallHandle& call) { waiting.push_back(call); };
  CallHandler handle = keep_waiting;
  const RpcServer server{loop, {api::socket_path(paths.run_dir)}, std::ref(handle)};
  bool stopping = false;
  const EventSource terminate{loop, SIGTERM, [&] { stopping = true; }};
  const EventSource interrupt{loop, SIGINT, [&] { stopping = true; }};
  const EventSource hang_up{loop, SIGHUP, [&] { agent.reload(); }};
  loop.run_until([&] { return stopping || agent.has_settled(); }, kStartTimeout);
  // Code that has run once stays in memory, so that a shortage cannot page the agent out.
  if (!host.inability()) ::mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
  std::optional<StarvationWatch> starvation;
  if (!host.inability()) starvation.emplace();
  sd_notify(0, "READY=1");
  const Resources allocatable = api::from_quantities(agent.publisher().status().allocatable());
  log(Severity::kInfo, "allocatable is " + format_resources(allocatable),
      {{"ALLOT_EVENT", "Started"}});

  handle = local_service(agent);
  for (const CallHandle& call : std::exchange(waiting, {})) handle(call);
  loop.run_until([&] { return stopping; });
  handle = keep_waiting;
  sd_notify(0, "STOPPING=1");
  agent.stop();
  return 0;
}

}  // namespace
}  // namespace allot::agent

int main(int count, char** words) {
  return allot::run_program("allotd", count, words, allot::agent::run);
}
