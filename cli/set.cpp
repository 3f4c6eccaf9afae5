#include "api/json.h"
#include "api/mesos_resources.h"
#include "cli/agent_client.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace allot::cli {
namespace {

std::string describe_usage(const api::NodeStatus& status) {
  const Resources usage = api::from_quantities(status.usage());
  return fmt::format("{} and {} tasks", format_rounded(kMemory, amount_of(usage, kMemory)),
                     amount_of(usage, kPid).count());
}

// The allocatable that a change asks for. A reservation asks for whatever it came to in `reported`.
Resources wanted_by(const api::SetRequest& request, const api::NodeStatus& reported) {
  Resources wanted = api::from_quantities(request.allocatable());
  for (const auto& [name, amount] : api::from_quantities(reported.allocatable())) {
    if (request.system_reserved().contains(name) || request.reserved().contains(name))
      wanted.emplace(name, amount);
  }
  return wanted;
}

// A filesystem's size can change by itself, so `allot unset` does not watch that.
Resources wanted_by(const api::Empty& /*request*/, const api::NodeStatus& reported) {
  Resources wanted = api::from_quantities(reported.allocatable());
  wanted.erase(kStorage);
  return wanted;
}

// Waits while the Enforced condition says Applying or Shrinking. Throws if enforcement then fails,
// or if allocatable is no longer what is `wanted`.
api::NodeStatus wait_until_enforced(const AgentClient& agent, const Resources& wanted) {
  api::NodeStatus status;
  const auto is_still_wanted = [&] {
    const Resources allocatable = api::from_quantities(status.allocatable());
    return std::ranges::all_of(wanted, [&](const auto& entry) {
      return amount_of(allocatable, entry.first) == entry.second;
    });
  };
  std::string shown;
  const DelayedNotice notice{"waiting until it is enforced"};
  agent.connect(std::nullopt).stream(&AgentStub::WatchStatus, {}, [&](const auto& latest) {
    status = latest;
    if (!is_still_wanted()) return false;
    const Reason reason = api::reason_of(status, kEnforced);
    if (reason != reasons::kShrinking) return reason == reasons::kApplying;
    const std::string text =
        fmt::format("{}; workloads use {}", api::find_condition(status, kEnforced)->message(),
                    describe_usage(status));
    if (std::exchange(shown, text) != text) print_progress(text);
    return true;
  });
  if (!is_still_wanted()) {
    throw failure("the figure lapsed or was replaced before it was enforced; see 'allot status'");
  }
  if (!api::is_true(status, kEnforced)) {
    throw failure("the figure is reported, but not enforced: {}",
                  api::find_condition(status, kEnforced)->message());
  }
  if (api::find_condition(status, kEvictionWorking) == nullptr)
    throw failure(
        "the figure is reported, but not enforced: enforceNodeAllocatable does not list pods");
  return status;
}

template <typename Request>
int change(const Arguments& arguments, UnaryMethod<AgentStub, Request, api::NodeStatus> method,
           const Request& request) {
  const bool json = output_format(arguments) == "json";
  const AgentClient agent{arguments};
  auto status = agent.call(method, request);
  if (arguments.has("wait")) status = wait_until_enforced(agent, wanted_by(request, status));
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
