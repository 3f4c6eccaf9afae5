#include "api/json.h"
#include "api/mesos_resources.h"
#include "cli/agent_client.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace allot::cli {
namespace {

// Waits while the Enforced condition says Applying or Shrinking. Throws if enforcement then fails,
// or if allocatable memory is no longer the one in `reported`.
api::NodeStatus wait_until_enforced(const AgentClient& agent, const api::NodeStatus& reported) {
  api::NodeStatus status;
  std::string shown;
  const DelayedNotice notice{"waiting until it is enforced"};
  agent.connect(std::nullopt).stream(&AgentStub::WatchStatus, {}, [&](const auto& latest) {
    status = latest;
    const Reason reason = api::reason_of(status, kEnforced);
    if (reason != reasons::kShrinking) return reason == reasons::kApplying;
    const auto used = status.usage().find(kMemory);
    const std::string text =
        fmt::format("{}; workloads use {}", api::find_condition(status, kEnforced)->message(),
                    used == status.usage().end() ? "0" : used->second);
    if (std::exchange(shown, text) != text) print_progress(text);
    return true;
  });
  if (status.allocatable().at(kMemory) != reported.allocatable().at(kMemory)) {
    throw failure("the figure lapsed or was replaced before it was enforced; see 'allot status'");
  }
  if (api::is_true(status, kEnforced)) return status;
  throw failure("the figure is reported, but not enforced: {}",
                api::find_condition(status, kEnforced)->message());
}

template <typename Request>
int change(const Arguments& arguments, UnaryMethod<AgentStub, Request, api::NodeStatus> method,
           const Request& request) {
  const bool json = output_format(arguments) == "json";
  const AgentClient agent{arguments};
  auto status = agent.call(method, request);
  if (arguments.has("wait")) status = wait_until_enforced(agent, status);
  for (const std::string& warning : status.warnings()) print_progress("warning: " + warning);
  if (json) {
    fmt::print("{}", api::to_json(status));
    return 0;
  }
  Resources allocatable = api::from_quantities(status.allocatable());
  std::erase_if(allocatable, [](const auto& entry) {
    return is_hugepages(entry.first) && entry.second.is_zero();
  });
  fmt::print("allocatable is {}\n", format_resources(allocatable));
  if (api::is_true(status, kOvercommitted)) {
    print_progress(
        fmt::format("overcommitted: {}", api::find_condition(status, kOvercommitted)->message()));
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
    Resources later = at_place("--resources", [&] { return api::parse_mesos_resources(text); });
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
  *request.mutable_allocatable() = api::to_quantities(allocatable);
  *request.mutable_system_reserved() =
      api::to_quantities(resources_of(arguments, "system-reserved"));
  *request.mutable_reserved() = api::to_quantities(reserved);
  request.set_ttl(duration_of(arguments, "ttl"));
  request.set_evict_after(duration_of(arguments, "evict-after"));
  if (request.ByteSizeLong() == 0) throw bad_input("nothing to set; see 'allot set --help'");
  return change(arguments, &AgentStub::Set, request);
}

Flag wait_flag() { return {"wait", "", "return only once the figure is enforced"}; }

}  // namespace

Command set_command() {
  return {{"allot set",
           "",
           "Change allocatable or a reservation now, overriding all other settings.\nResources "
           "that are not named keep their figures. It lasts across reboots, until 'allot unset'.",
           {{"allocatable", "cpu=2,memory=4Gi", "the final figure"},
            {"resources", "'cpus:2;mem:4096'", "the same in Mesos' text or JSON"},
            {"system-reserved", "memory=1Gi", "set aside for the operating system"},
            {"reserved", "memory=256Mi", "set aside for agents and runtimes"},
            {"kube-reserved", "memory=256Mi", "the same as --reserved"},
            {"ttl", "60s", "let these figures lapse unless they are set again"},
            {"evict-after", "30s", "evict by rank if usage does not fit by then"},
            wait_flag(),
            output_flag(),
            api::run_dir_flag()}},
          set};
}

Command unset_command() {
  return {{"allot unset",
           "",
           "Drop everything that 'allot set' has set.",
           {wait_flag(), output_flag(), api::run_dir_flag()}},
          [](const Arguments& arguments) {
            return change(arguments, &AgentStub::Unset, api::Empty{});
          }};
}

}  // namespace allot::cli
