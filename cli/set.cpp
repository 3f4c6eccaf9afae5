#include "agent/outer/figures.h"
#include "api/json.h"
#include "cli/agent_link.h"
#include "cli/commands.h"
#include "cli/page.h"
#include "cli/progress.h"

namespace allot {
namespace {

// Waits for as long as the agent is getting there.
api::NodeStatus wait_until_enforced(const AgentLink& agent, const api::NodeStatus& reported) {
  api::NodeStatus status;
  std::string shown;
  const LateNotice notice{"waiting until it is enforced"};
  agent.stream("WatchStatus", api::Empty{}, status, std::nullopt, [&] {
    const api::Condition& enforced = *find_condition(status, "Enforced");
    if (enforced.reason() == "Shrinking") {
      const auto used = status.usage().find(kMemory);
      const std::string text = fmt::format("{}; workloads use {}", enforced.message(),
                                           used == status.usage().end() ? "0" : used->second);
      if (std::exchange(shown, text) != text) tell_progress(text);
    }
    return enforced.reason() == "Shrinking" || enforced.reason() == "Applying";
  });
  if (status.allocatable().at(kMemory) != reported.allocatable().at(kMemory)) {
    throw failure("the figure lapsed or was replaced before it was enforced; see 'allot status'");
  }
  if (holds(status, "Enforced")) return status;
  throw failure("the figure is reported, but not enforced: {}",
                find_condition(status, "Enforced")->message());
}

int change(const Arguments& arguments, std::string_view method,
           const google::protobuf::Message& request) {
  const bool json = output_format(arguments) == "json";
  const AgentLink agent{arguments};
  auto status = agent.call<api::NodeStatus>(method, request);
  if (arguments.has("wait")) status = wait_until_enforced(agent, status);
  for (const std::string& warning : status.warnings()) tell_progress("warning: " + warning);
  if (json) {
    fmt::print("{}", to_json(status));
    return 0;
  }
  Resources allocatable = from_quantities(status.allocatable());
  std::erase_if(allocatable, [](const auto& entry) {
    return is_hugepages(entry.first) && entry.second.is_zero();
  });
  fmt::print("allocatable is {}\n", format_resources(allocatable));
  if (holds(status, "Overcommitted")) {
    tell_progress(
        fmt::format("overcommitted: {}", find_condition(status, "Overcommitted")->message()));
  }
  return 0;
}

std::string duration_of(const Arguments& arguments, const std::string& flag) {
  const auto text = arguments.last(flag);
  if (text) at_place("--" + flag, [&] { return parse_duration(*text); });
  return text.value_or("");
}

int set(const Arguments& arguments) {
  Resources allocatable;
  for (const std::string& text : arguments.all("resources")) {
    Resources later = at_place("--resources", [&] { return parse_mesos_resources(text); });
    later.merge(allocatable);
    allocatable = std::move(later);
  }
  for (const auto& [name, amount] : resources_of(arguments, "allocatable")) {
    if (!allocatable.emplace(name, amount).second) {
      throw bad_input("{} is in both --allocatable and --resources; keep one", name);
    }
  }
  Resources reserved = resources_of(arguments, "reserved");
  reserved.merge(resources_of(arguments, "kube-reserved"));
  api::SetRequest request;
  *request.mutable_allocatable() = to_quantities(allocatable);
  *request.mutable_system_reserved() = to_quantities(resources_of(arguments, "system-reserved"));
  *request.mutable_reserved() = to_quantities(reserved);
  request.set_ttl(duration_of(arguments, "ttl"));
  request.set_evict_after(duration_of(arguments, "evict-after"));
  if (request.ByteSizeLong() == 0) throw bad_input("nothing to set; see 'allot set --help'");
  return change(arguments, "Set", request);
}

Flag wait_flag() { return {"wait", "", "return only once the figure is enforced"}; }

}  // namespace

Command set_command() {
  return {{"allot set",
           "",
           "Move the line now, above all other settings.\nResources that are not named keep their "
           "figures. It lasts across reboots, until 'allot unset'.",
           {{"allocatable", "cpu=2,memory=4Gi", "the final figure"},
            {"resources", "'cpus:2;mem:4096'", "the same in Mesos' text or JSON"},
            {"system-reserved", "memory=1Gi", "set aside for the operating system"},
            {"reserved", "memory=256Mi", "set aside for agents and runtimes"},
            {"kube-reserved", "memory=256Mi", "the same as --reserved"},
            {"ttl", "60s", "let these figures lapse unless they are set again"},
            {"evict-after", "30s", "evict by rank if usage does not fit by then"},
            wait_flag(),
            output_flag(),
            run_dir_flag()}},
          set};
}

Command unset_command() {
  return {{"allot unset",
           "",
           "Drop everything that 'allot set' has set.",
           {wait_flag(), output_flag(), run_dir_flag()}},
          [](const Arguments& arguments) { return change(arguments, "Unset", api::Empty{}); }};
}

}  // namespace allot
