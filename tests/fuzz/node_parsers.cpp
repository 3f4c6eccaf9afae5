#include "agent/config/keys.h"
#include "agent/config/settings_file.h"
#include "agent/workloads/requests.h"
#include "api/mesos_resources.h"
#include "api/values.h"
#include "cgroups/cgroup.h"
#include "cgroups/machine.h"
#include "cgroups/mounts.h"
#include "lib/command_line/arguments.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"
#include "lib/tls/join_token.h"
#include "reporters/kubernetes/kubeconfig.h"
#include "resources/portion.h"
#include "systemd/unit_files.h"
#include "tests/fuzz/parsers.h"

namespace allot::fuzz {
namespace {

template <typename Step>
auto unless_refused(const Step& step) -> std::optional<decltype(step())> {
  try {
    return step();
  } catch (const Error&) {
    return std::nullopt;
  }
}

template <typename Parse, typename Format = std::identity>
void check_round_trip(const std::string& text, const Parse& parse, const Format& format = {}) {
  const auto value = unless_refused([&] { return parse(text); });
  if (value && unless_refused([&] { return parse(format(*value)); }) != value) {
    throw std::logic_error(quote(text) + " does not come back from " + quote(format(*value)));
  }
}

// Some parsers take a path. Their input goes under the current folder.
void as_file(const std::string& path, const std::string& text) {
  make_folder(parent_of(path));
  replace_file(path, text, Survives::kCrash);
}

void check_breakdown(const agent::Assignments& assignments) {
  const agent::Settings settings = agent::build_settings(assignments);
  Capacity machine{.cpus = {0, 1, 2, 3}};
  for (const auto& [name, amount] :
       parse_resources("cpu=4,memory=8Gi,pid=32768,ephemeral-storage=100G,hugepages-2Mi=1Gi")) {
    machine.resources[name] = {amount, "test"};
  }
  for (const auto& [name, share] :
       divide_capacity(settings.policy, agent::adjust_capacity(machine, settings)).shares) {
    if (share.allocatable.value > share.capacity.value) {
      throw std::logic_error("more " + name + " is allocatable than there is");
    }
  }
}

}  // namespace

void values(const std::string& text) {
  for (const char* name : {kCpu, kMemory, kPid, "example.com/gpu"}) {
    check_round_trip(
        text, [&](const std::string& one) { return parse_amount(name, one); },
        [&](Amount amount) { return format_amount(name, amount); });
    unless_refused([&] { return Portion::parse(name, text).of(8_GiB); });
  }
  check_round_trip(text, parse_resources, format_resources);
  check_round_trip(text, parse_cpu_set, format_cpu_set);
  for (const auto parse : {parse_resource_name, parse_signal_name, api::parse_unit_cgroup,
                           api::parse_workload_slice, api::parse_node_name, api::parse_label_name,
                           api::parse_label_value, api::parse_path, api::parse_file_or_url,
                           api::parse_address, api::parse_user_name, api::parse_resource_prefix}) {
    check_round_trip(text, parse);
  }
  check_round_trip(text, [](const std::string& one) { return JoinToken::parse(one).text(); });
  unless_refused([&] { return format_duration(parse_duration(text)); });
  unless_refused([&] { return api::parse_stop_grace(text); });
  unless_refused([&] { return api::parse_hosts(text); });
  unless_refused([&] { return Threshold::parse(kMemoryAvailable, text).of(8_GiB); });
  api::check_program(text);
}

void flags(const std::string& text) {
  Syntax syntax{"fuzz", "[WORD...]", "", {}};
  std::map<std::string, const agent::Key*> keys;
  for (const agent::Key& key : agent::all_keys()) {
    keys[std::string(key.flag)] = &key;
    syntax.flags.push_back(
        {std::string(key.flag), "VALUE", "", key.syntax == agent::ValueSyntax::kSwitch});
  }
  const auto words = split(text, "\n");
  const Arguments arguments{syntax, {words.begin(), words.end()}};
  agent::Assignments assignments;
  for (const auto& [flag, value] : arguments.flags()) {
    if (!keys.contains(flag)) continue;
    std::ranges::copy(agent::assignments_from_text(*keys[flag], value, flag),
                      std::back_inserter(assignments));
  }
  check_breakdown(assignments);
}

void settings_file(const std::string& text) {
  agent::Assignments assignments;
  agent::read_documents(text, "file", assignments);
  check_breakdown(assignments);
}

void kubeconfig(const std::string& text) {
  reporters::parse_kubeconfig(text, "file", std::identity{});
}

void outer_figure(const std::string& text) {
  check_round_trip(text, api::parse_allocatable_file,
                   [](const Resources& one) { return format_resources(one); });
  unless_refused([&] { return api::parse_mesos_resources(text); });
  api::parse_mesos_state(text);
}

void kernel_files(const std::string& text) {
  const auto mounts = cgroups::parse_mountinfo(text);
  cgroups::find_hierarchy(mounts, kMemory);
  cgroups::locate_cgroup(mounts, kCpu, cgroups::cgroup_of(text, kCpu).value_or("/a"));
  unless_refused([&] { return cgroups::parse_meminfo(text); });
  unless_refused(
      [&] { return cgroups::parse_memory_use(1_GiB, text, 1_MiB, cgroups::hugetlb_in_use(text)); });
  unless_refused([&] { return cgroups::parse_arcstats(text); });
  for (const char* name :
       {"cpu.max", "cpu.stat", "memory.max", "memory.pressure", "cgroup.events"}) {
    as_file(std::string("./cgroup/") + name, text);
  }
  const cgroups::Cgroup cgroup{"./cgroup"};
  unless_refused([&] { return cgroup.cpu_quota(); });
  unless_refused([&] { return cgroup.cpu_time(); });
  unless_refused([&] { return cgroup.memory_limit(); });
  unless_refused([&] { return cgroup.memory_stall("full"); });
  unless_refused([&] { return cgroup.is_populated(); });
  as_file("./proc/stat", text);
  as_file("./proc/loadavg", text);
  unless_refused([] { return cgroups::Machine{"."}.cpu_time(); });
  cgroups::Machine{"."}.tasks();
}

void unit_file(const std::string& text) {
  for (const auto& [key, value] :
       systemd::parse_unit_file(fmt::format("[Slice]\n{}", text), "Slice")) {
    const auto property = systemd::find_property(key);
    const auto limit =
        property ? systemd::parse_limit(*property, value, {8_GiB, Amount{4096}}) : std::nullopt;
    if (limit) format_limit(*property, *limit);
  }
  as_file(systemd::transient_unit_file(".", "allot-run-a.service"), text);
  if (const auto requests = agent::read_requests(".", "allot-run-a.service"))
    agent::describe_requests(*requests);
}

}  // namespace allot::fuzz
