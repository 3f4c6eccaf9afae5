#include <unistd.h>

#include "agent/report/conditions.h"
#include "agent/report/describe.h"
#include "agent/survey.h"
#include "api/json.h"
#include "cli/agent_link.h"
#include "cli/commands.h"
#include "cli/explanation.h"
#include "cli/kubelet_drop_in.h"
#include "cli/page.h"

namespace allot {
namespace {

struct Subject {
  Capacity capacity{};
  Amount weight{100};  // of system.slice
  std::vector<std::string> warnings{};
};

Subject described_machine(const Arguments& arguments, const Settings& settings) {
  Capacity capacity;
  for (const auto& [name, amount] : resources_of(arguments, "capacity")) {
    capacity.resources[name] = {amount, "--capacity"};
  }
  if (capacity.resources.empty())
    throw bad_input("--capacity is empty; write it like cpu=16,memory=32Gi");
  const Amount cpu = amount_of(amounts_of(capacity.resources), kCpu);
  // Reserved CPUs are numbers, so the machine needs some.
  for (int number = 0; !settings.policy.reserved_cpus.value.empty() && number < 8192 &&
                       cpu_amount(capacity.cpus) < cpu;
       ++number) {
    capacity.cpus.insert(number);
  }
  const auto named_pods = capacity.resources.extract(kPods);
  capacity = as_counted(std::move(capacity), settings);
  capacity.resources.erase(kPods);
  if (named_pods) capacity.resources[kPods] = named_pods.mapped();
  return {capacity};
}

Subject this_machine(const Places& places, const Settings& settings) {
  Survey survey{places, Viewer::kRoot};
  Ledger ledger{survey.machine(), places.root + places.run_dir};
  survey.check_slice(settings, monotonic_now());
  Subject subject{survey.capacity(settings, ledger, monotonic_now())};
  if (survey.machine().has_unified_cgroups())
    subject.weight = system_weight(ledger.inspect(kSystemCgroup));
  if (survey.note()) subject.warnings.push_back(*survey.note());
  return subject;
}

int explain(const Arguments& arguments) {
  const std::string format = output_format(arguments, "json|kubelet");
  const bool described = arguments.has("capacity");
  const Places places = read_places(arguments);
  const Settings settings = build_settings(
      read_files_and_flags(arguments, described ? DefaultFiles::kSkip : DefaultFiles::kRead));
  const Subject subject =
      described ? described_machine(arguments, settings) : this_machine(places, settings);
  const Allocation allocation = allocate(settings.policy, subject.capacity);
  if (!allocation.misfits.empty()) throw bad_input("{}", allocation.misfits[0].message);
  if (format == "kubelet") {
    fmt::print("{}", kubelet_drop_in(settings, allocation));
    return 0;
  }

  api::NodeStatus status;
  describe_allocation(settings, subject.capacity, allocation, status);
  describe_limits(plan_limits(settings, allocation, subject.weight), status);
  for (const std::string& warning : subject.warnings) status.add_warnings(warning);
  describe_conditions({.not_enforced = {{"Explained", "this only describes; see 'allot status'"}}},
                      {}, wall_now(), status);
  for (api::Condition& condition : *status.mutable_conditions())
    condition.clear_last_transition_time();
  fmt::print("{}", format == "json" ? to_json(status) : explanation(status));
  return 0;
}

}  // namespace

Command explain_command() {
  std::vector<Flag> flags{output_flag("json|kubelet"),
                          {"capacity", "cpu=16,memory=32Gi",
                           "describe this machine instead, without the default files"}};
  std::ranges::move(settings_flags(), std::back_inserter(flags));
  return {{"allot explain", "",
           "Show how capacity is divided, and where each figure comes from.\nIt needs no agent and "
           "no root, and changes nothing.",
           flags},
          explain};
}

}  // namespace allot
