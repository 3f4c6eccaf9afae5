#include <unistd.h>

#include <thread>

#include "api/json.h"
#include "cli/agent_client.h"
#include "cli/commands.h"
#include "cli/explanation.h"
#include "cli/output.h"

namespace allot::cli {
namespace {

constexpr int kBarWidth = 20;
constexpr std::chrono::milliseconds kWatchInterval{250};

std::string resources_text(const api::NodeStatus& status) {
  const Resources allocatable = api::from_quantities(status.allocatable());
  const Resources usage = api::from_quantities(status.usage());
  Table table;
  table.add({"RESOURCE", "CAPACITY", "ALLOCATABLE", "REQUESTED", "IDLE", "USED"});
  for (const std::string& name : resources_in_order(status)) {
    table.add({name, rounded_or_dash(status.capacity(), name),
               rounded_or_dash(status.allocatable(), name),
               rounded_or_dash(status.requested(), name), rounded_or_dash(status.idle(), name),
               rounded_or_dash(status.usage(), name),
               usage.contains(name) ? bar(allocatable.at(name), {{usage.at(name), '#'}}, kBarWidth)
                                    : ""});
  }
  std::string text = table.text();
  for (const std::string& name : resources_in_order(status)) {
    const api::Share& share = status.shares().at(name);
    if (!share.allocatable().source().empty())
      text += fmt::format("  {} is given by {}\n", name, share.allocatable().source());
    for (const api::Deduction& deduction : share.deductions()) {
      if (!deduction.is_override()) continue;
      text += fmt::format("  {} {} is given by {}\n", deduction.name(), name, deduction.source());
    }
  }
  return text;
}

std::string conditions_text(const api::NodeStatus& status) {
  Table table;
  table.add({"CONDITION", "STATUS"});
  for (const api::Condition& condition : status.conditions()) {
    const bool healthy = condition.reason().empty();
    table.add({condition.type(),
               colourise(healthy ? Colour::kGreen : Colour::kYellow, condition.status()),
               healthy ? "" : fmt::format("{}: {}", condition.reason(), condition.message())});
  }
  return table.text();
}

std::string workloads_text(const api::NodeStatus& status) {
  Table table;
  table.add({"NAME", "PRIORITY", "REQUESTS", "MEMORY", "TASKS", "SCRATCH", "UNIT"});
  for (const api::Workload& workload : status.workloads()) {
    const std::string requests = format_resources(api::from_quantities(workload.requests()));
    table.add({workload.name(), std::to_string(workload.priority()),
               requests.empty() ? "-" : requests, rounded_or_dash(workload.usage(), kMemory),
               rounded_or_dash(workload.usage(), kPid), rounded_or_dash(workload.usage(), kStorage),
               workload.unit().empty() ? "-" : workload.unit()});
  }
  return table.text();
}

std::string how_to_confine(const api::NodeStatus& status) {
  return fmt::format(R"(Nothing is confined yet: {0} is empty. To put work there:
  a command    sudo allot run --request memory=1Gi -- COMMAND
  a service    sudo systemctl edit NAME, add "Slice={0}" under [Service], and restart it
  Docker       add "cgroup-parent": "{0}" to /etc/docker/daemon.json, and restart Docker
  a CI runner  as a service; if its jobs are containers, as Docker too
  all logins   set "workloadSlice: user.slice" in /etc/allot/config.yaml, and reload allotd
)",
                     status.workload_slice().value());
}

std::string status_text(const api::NodeStatus& status) {
  const std::string workloads =
      !status.workloads().empty() ? workloads_text(status)
      : status.limits().empty()
          ? "Nothing is confined: this agent only reports. See the Enforced condition.\n"
          : how_to_confine(status);
  return fmt::format("{}, preset {}, workloads in {}\n\n{}\n{}{}\n{}{}",
                     colourise(Colour::kBold, "Node " + status.name()), status.preset().value(),
                     status.workload_slice().value(), resources_text(status),
                     conditions_text(status), limits_text(status), workloads,
                     warnings_text(status));
}

// Follows status.json, which any user can read and which outlasts a restart of the agent.
[[noreturn]] void watch(const AgentClient& agent, bool json) {
  const char* separator = ::isatty(STDOUT_FILENO) != 0 ? "\033[H\033[2J" : "\n";
  for (std::string shown;; std::this_thread::sleep_for(kWatchInterval)) {
    const api::NodeStatus status = agent.published_status();
    const std::string text = json ? api::to_json_line(status) : separator + status_text(status);
    if (std::exchange(shown, text) != text) fmt::print("{}", text);
    if (std::fflush(stdout) != 0) throw os_failure("cannot write the output");
  }
}

int status(const Arguments& arguments) {
  const bool json = output_format(arguments) == "json";
  const AgentClient agent{arguments};
  const api::NodeStatus status = agent.status();
  if (arguments.has("watch")) watch(agent, json);
  fmt::print("{}", json ? api::to_json(status) : status_text(status));
  if (api::is_true(status, kReady)) return 0;
  const api::Condition* ready = api::find_condition(status, kReady);
  throw failure("the node is not ready: {}", ready == nullptr ? "" : ready->message());
}

int ps(const Arguments& arguments) {
  const bool json = output_format(arguments) == "json";
  const AgentClient agent{arguments};
  if (!agent.is_running()) agent.require_access();
  const api::NodeStatus status = agent.status();
  api::WorkloadList list;
  *list.mutable_items() = status.workloads();
  fmt::print("{}", json                   ? api::to_json(list)
                   : list.items().empty() ? "No workloads.\n"
                                          : workloads_text(status));
  return 0;
}

}  // namespace

Command status_command() {
  return {{"allot status",
           "",
           "Show the running node: figures, conditions, limits and workloads.",
           {{"watch,w", "", "show each change; with -o json, one line each"},
            output_flag(),
            api::run_dir_flag()}},
          status};
}

Command ps_command() {
  return {{"allot ps", "", "List the workloads.", {output_flag(), api::run_dir_flag()}}, ps};
}

}  // namespace allot::cli
