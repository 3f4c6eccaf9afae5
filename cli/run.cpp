// The commands that start and stop a workload: run and stop.

#include <pwd.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "api/values.h"
#include "cli/agent_client.h"
#include "cli/commands.h"
#include "cli/foreground.h"
#include "cli/oom_watch.h"
#include "cli/output.h"
#include "lib/text/strings.h"
#include "lib/tls/secrets.h"
#include "resources/admission.h"

namespace allot::cli {
namespace {

using namespace std::chrono_literals;

// How long to keep retrying an unreachable agent: enough for systemd's watchdog to restart it.
constexpr Duration kReconnectTimeout = 20s;
constexpr int kNotFound = 127;  // as shells have it
constexpr std::size_t kTokenBytes = 8;

std::string default_name(const std::string& program, const std::string& token) {
  std::string name;
  for (const char letter : std::filesystem::path(program).filename().string().substr(0, 40)) {
    if (is_word({&letter, 1}, name.empty() ? "" : "-_.")) name += letter;
  }
  return fmt::format("{}-{}", name.empty() ? "run" : name, token.substr(0, 6));
}

std::optional<std::string> find_program(const std::string& name) {
  const char* path = std::getenv("PATH");
  const auto folders = name.find('/') != std::string::npos
                           ? std::vector<std::string_view>{"."}
                           : split(path != nullptr ? path : "/usr/bin:/bin", ":");
  for (const std::string_view folder : folders) {
    const auto file = std::filesystem::absolute(std::filesystem::path(folder) / name);
    std::error_code unreadable;
    if (::access(file.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(file, unreadable)) {
      return file.string();
    }
  }
  return std::nullopt;
}

std::optional<Account> account_of(const Arguments& arguments) {
  const auto typed = arguments.last("uid");
  if (!typed) return std::nullopt;
  const auto number = to_number<uid_t>(*typed);
  const passwd* entry = number ? ::getpwuid(*number) : ::getpwnam(typed->c_str());
  if (entry != nullptr) return Account{entry->pw_uid, entry->pw_gid, entry->pw_name, entry->pw_dir};
  if (number && *number != static_cast<uid_t>(-1)) return Account{*number, *number};
  throw bad_input("--uid: there is no user {}; give a user's name or number", quote(*typed));
}

std::int32_t priority_of(const Arguments& arguments) {
  const std::string typed = arguments.last("priority").value_or("0");
  const auto priority = typed == "critical" ? kCriticalPriority : to_number<std::int32_t>(typed);
  if (priority) return *priority;
  throw bad_input("--priority: {} is neither a 32-bit whole number nor \"critical\"", quote(typed));
}

api::RunRequest request_of(const Arguments& arguments, const std::optional<Account>& account) {
  const Resources requests = resources_of(arguments, "request");
  const Resources limits = resources_of(arguments, "limit");
  check_limits(requests, limits);
  api::RunRequest request;
  request.set_token(random_hex(kTokenBytes));
  request.set_name(
      arguments.last("name").value_or(default_name(arguments.operands()[0], request.token())));
  api::check_workload_name(request.name());
  *request.mutable_requests() = api::to_quantities(requests);
  *request.mutable_limits() = api::to_quantities(limits);
  request.set_priority(priority_of(arguments));
  request.set_wait_for_room(arguments.has("wait-for-room"));
  request.set_uid(account ? account->uid : ::getuid());
  request.set_gid(account ? account->gid : ::getgid());
  return request;
}

// Calls Run, and returns the last reply. If the agent goes away during the call, the call is
// repeated. That is safe, because the agent starts nothing new for a token that it knows.
api::RunProgress launch(const AgentClient& agent, const api::RunRequest& request) {
  std::optional<Instant> unreachable_since;
  for (std::string shown;; std::this_thread::sleep_for(200ms)) {
    api::RunProgress progress;
    try {
      agent.connect(std::nullopt).stream(&AgentStub::Run, request, [&](const auto& reply) {
        progress = reply;
        const std::string& reason = progress.waiting_for();
        if (!reason.empty() && std::exchange(shown, reason) != reason)
          print_progress("waiting for room: " + reason);
        return true;
      });
      return progress;
    } catch (const Unreachable&) {
      if (!progress.unit().empty()) return progress;
      // Count from the first failure, or from the last call that the agent had queued. The time
      // spent inside such a call does not count as unreachable.
      if (!unreachable_since || !progress.waiting_for().empty())
        unreachable_since = monotonic_now();
      if (monotonic_now() - *unreachable_since > kReconnectTimeout) throw;
    }
  }
}

// Tells the user if the command was evicted. Returns whether it was.
bool print_eviction(const AgentClient& agent, const api::RunRequest& request) {
  // The explanation is optional. If the agent is unreachable, the command's exit status stands.
  api::EventList events;
  outcome_of([&] { events = agent.call(&AgentStub::ListEvents, api::Empty{}, 5s); });
  for (const api::Event& event : events.items()) {
    if (event.token() != request.token() || event.type() != api::kEvicted) continue;
    print_progress(
        fmt::format("{} was evicted at {}: {}", request.name(), event.time(), event.message()));
    return true;
  }
  return false;
}

// Tells the user if the kernel killed any of the command's processes for lack of memory.
void print_oom_kill(const OomWatch& watch, const api::RunRequest& request, int status) {
  const auto limit = request.limits().find(kMemory);
  const bool has_limit = limit != request.limits().end();
  if (!watch.kills().is_zero()) {
    const std::string cause =
        !watch.reached_own_limit() ? "the workload slice or the machine ran out of memory"
        : has_limit ? fmt::format("it reached its own memory limit, {}", limit->second)
                    : "it reached a memory limit of its own";
    print_progress(fmt::format("the kernel killed {} {} of {}, because {}", watch.kills().count(),
                               watch.kills() == Amount{1} ? "process" : "processes", request.name(),
                               cause));
  } else if (!watch.saw_the_end() && has_limit && WIFSIGNALED(status) &&
             WTERMSIG(status) == SIGKILL) {
    print_progress(
        fmt::format("{} was not evicted; the kernel kills it if it passes its own memory limit, {}",
                    request.name(), limit->second));
  }
}

int run(const Arguments& arguments) {
  const std::vector<std::string>& command = arguments.operands();
  if (command.empty()) throw bad_input("no command is given; write 'allot run [flags] -- COMMAND'");
  const auto account = account_of(arguments);
  api::RunRequest request = request_of(arguments, account);
  for (const std::string& entry : arguments.all("env")) {
    const auto pair = cut(entry, '=');
    if (!pair || !is_word(pair->first, "_"))
      throw bad_input("--env: {} is not NAME=value", quote(entry));
    if (!arguments.has("detach"))
      ::setenv(std::string(pair->first).c_str(), entry.c_str() + entry.find('=') + 1, 1);
    request.mutable_service()->add_environment(entry);
  }
  const auto program = find_program(command[0]);
  if (!program) {
    print_progress(
        fmt::format("cannot run {}: command not found, or not executable", quote(command[0])));
    return kNotFound;
  }
  const AgentClient agent{arguments};
  agent.require_access();

  if (arguments.has("detach")) {
    api::RunRequest::Service& service = *request.mutable_service();
    service.set_executable(std::filesystem::path(*program).lexically_normal());
    service.mutable_arguments()->Assign(command.begin(), command.end());
    service.set_directory(std::filesystem::current_path());
    fmt::print("{} is running as {}\n", request.name(), launch(agent, request).unit());
    return 0;
  }
  Foreground child{command, account};
  struct stat pid_namespace {};
  ::stat("/proc/self/ns/pid", &pid_namespace);
  request.mutable_process()->set_pid(child.pid());
  request.mutable_process()->set_pid_namespace(pid_namespace.st_ino);
  const api::RunProgress started = launch(agent, request);
  OomWatch watch{child.pid()};
  child.start(started.oom_score_adjust(), started.scratch_directory());
  watch.follow_until_exit();
  const int status = child.wait();
  if (!print_eviction(agent, request)) print_oom_kill(watch, request, status);
  exit_like(status);
}

int stop(const Arguments& arguments) {
  if (arguments.operands().empty()) throw bad_input("name the workload to stop; see 'allot ps'");
  for (const std::string& name : arguments.operands()) {
    api::StopRequest request;
    if (!is_word(name, "-_.@:\\"))
      throw bad_input("{} is not a workload's name; see 'allot ps'", quote(name));
    request.set_name(name);
    const DelayedNotice notice{fmt::format("waiting for {} to stop", quote(name))};
    AgentClient{arguments}.call(&AgentStub::Stop, request, std::nullopt);
  }
  return 0;
}

}  // namespace

Command run_command() {
  return {
      {"allot run",
       "-- COMMAND...",
       "Run a command as a workload, if there is room for it.\nIt exits 75 if there is none, and "
       "otherwise as the command does.",
       {{"name", "NAME", "by default the program's, with a random ending"},
        {"request", "cpu=1,memory=1Gi", "room to book; within it, the workload is evicted last"},
        {"limit", "memory=2Gi", "the most cpu, memory, pid or ephemeral-storage that it may use"},
        {"priority", "0", "the lower is evicted first; \"critical\" (2000000000) never is"},
        {"wait-for-room", "", "queue until there is room"},
        {"detach,d", "", "run it as a service, with its output in the journal"},
        {"uid", "USER", "run it as this user"},
        {"env", "NAME=value", "set a variable; a service inherits none"},
        api::run_dir_flag()}},
      run};
}

Command stop_command() {
  return {{"allot stop", "NAME", "Stop a workload, and free its room.", {api::run_dir_flag()}},
          stop};
}

}  // namespace allot::cli
