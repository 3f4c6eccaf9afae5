#include "api/finding.pb.h"
#include "api/json.h"
#include "cgroups/machine.h"
#include "cli/agent_client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"
#include "systemd/unit_files.h"

namespace allot::cli {
namespace {

constexpr const char* kWarning = "warning";
constexpr const char* kProblem = "problem";

// Runs the checks of `allot doctor`, and collects their findings.
class Diagnostics {
 public:
  explicit Diagnostics(const Arguments& arguments)
      : machine_(api::read_agent_paths(arguments).root), agent_(arguments) {}

  api::FindingList run() && {
    check_platform();
    check_oom_daemons();
    if (!agent_.is_running()) {
      add_finding("agent", kProblem, "allotd is not running", "sudo systemctl start allotd");
      return std::move(findings_);
    }
    const api::NodeStatus status = agent_.status();
    check_conditions(status);
    check_reservation(status);
    check_outside_work(status);
    return std::move(findings_);
  }

 private:
  void add_finding(const std::string& check, const char* result, const std::string& message,
                   const std::string& remedy) {
    api::Finding& finding = *findings_.add_items();
    finding.set_check(check);
    finding.set_result(result);
    finding.set_message(message);
    finding.set_remedy(remedy);
  }
  void add_ok(const std::string& check, const std::string& message) {
    add_finding(check, "ok", message, "");
  }

  void check_platform() {
    if (machine_.runs_systemd()) {
      add_ok("systemd", "systemd is running");
    } else {
      add_finding("systemd", kProblem, "systemd is not running, so allot only reports",
                  "to enforce, run allotd on the host");
    }
    if (machine_.has_unified_cgroups()) {
      add_ok("cgroups", "cgroup v2 is mounted");
      check_controllers();
    } else {
      add_finding("cgroups", kProblem, "this is cgroup v1 or hybrid, and enforcing needs cgroup v2",
                  "boot with systemd.unified_cgroup_hierarchy=1");
    }
    if (path_exists(machine_.path("/proc/pressure/memory"))) {
      add_ok("psi", "the kernel reports memory pressure (PSI)");
    } else {
      add_finding("psi", kWarning,
                  "the kernel reports no memory pressure (PSI), so thrashing goes unseen",
                  "boot with psi=1");
    }
  }

  void check_controllers() {
    const std::string offered = read_file(machine_.cgroup("").file("cgroup.controllers"));
    std::string missing;
    for (const char* name : {"cpu", "cpuset", "memory", "pids"}) {
      if (std::ranges::count(split(offered, " "), name) == 0) missing += fmt::format(" {}", name);
    }
    if (missing.empty()) {
      add_ok("controllers", "the cpu, cpuset, memory and pids controllers are there");
    } else {
      add_finding(
          "controllers", kProblem, "missing controllers:" + missing,
          "remove cgroup_disable= from the kernel's command line, or add cgroup_enable=memory");
    }
  }

  void check_oom_daemons() {
    const int before = findings_.items_size();
    for (const char* name : {"systemd-oomd", "earlyoom", "oomd", "nohang"}) {
      // find_daemon sees only root's processes. Some of these daemons run as another user, so look
      // for a service of the same name too.
      if (!machine_.find_daemon(name) &&
          !machine_.cgroup(fmt::format("/system.slice/{}.service", name)).is_populated())
        continue;
      add_finding(
          "oom-daemon", kWarning,
          fmt::format("{} is running, and may kill a workload that allot would spare", name),
          fmt::format("sudo systemctl mask --now {}", name));
    }
    if (findings_.items_size() == before) add_ok("oom-daemon", "no other OOM daemon is running");
  }

  void check_conditions(const api::NodeStatus& status) {
    const int before = findings_.items_size();
    for (const api::Condition& condition : status.conditions()) {
      const ConditionType type{condition.type()};
      // `check_reservation` covers that condition, with the figures.
      if (condition.reason().empty() || type == kReservationSufficient) continue;
      const bool serious = type == kReady || type == kSettingsValid || type == kEvictionWorking;
      add_finding(
          "agent", serious ? kProblem : kWarning,
          fmt::format("{} is {}: {}", condition.type(), condition.status(), condition.message()),
          "see 'allot status', 'allot events' and 'journalctl -u allotd'");
    }
    if (findings_.items_size() == before) add_ok("agent", "allotd is running and enforcing");
  }

  void check_reservation(const api::NodeStatus& status) {
    const api::Share& memory = status.shares().at(kMemory);
    const Resources capacity = api::from_quantities(status.capacity());
    const cgroups::MemoryInfo info = machine_.memory();
    if (!info.available || capacity.at(kMemory) < info.total) return;
    const Amount pools = hugepage_total(capacity);
    const Amount reserved = info.total - parse_amount(kMemory, memory.limit()) - pools;
    const Amount used = info.unusable(machine_.free_reserve(info.total - pools)) - pools -
                        amount_of(api::from_quantities(status.usage()), kMemory);
    const std::string message =
        fmt::format("the system uses {} of memory, and {} is reserved",
                    format_rounded(kMemory, used), format_rounded(kMemory, reserved));
    const api::Condition* agents = api::find_condition(status, kReservationSufficient);
    if (agents != nullptr ? agents->reason().empty() : used <= reserved) {
      add_ok("reservation", message);
    } else {
      add_finding("reservation", kWarning, message,
                  "raise systemReserved; 'allot recommend' proposes a figure");
    }
  }

  void check_outside_work(const api::NodeStatus& status) {
    const std::string& slice = status.workload_slice().value();
    const Amount heavy =
        std::max(parse_amount(kMemory, status.capacity().at(kMemory)).percent(5), 100_MiB);
    const int before = findings_.items_size();
    for (const auto& [unit, usage] :
         cgroups::consumers_outside(machine_, systemd::slice_cgroup(slice), kMemory)) {
      if (usage < heavy) break;
      const bool login = unit.starts_with("session-") || unit.starts_with("user@");
      add_finding(
          "outside-work", kWarning,
          fmt::format("{} uses {} of memory outside {}", quote(unit),
                      format_rounded(kMemory, usage), slice),
          login ? "start such work with 'allot run', or set workloadSlice: user.slice"
                : fmt::format("if it is a workload, give it Slice={}; otherwise reserve for it",
                              slice));
    }
    if (findings_.items_size() == before)
      add_ok("outside-work", "no heavy work runs outside " + slice);
  }

  cgroups::Machine machine_;
  AgentClient agent_;
  api::FindingList findings_;
};

int doctor(const Arguments& arguments) {
  const bool json = output_format(arguments) == "json";
  const api::FindingList findings = Diagnostics{arguments}.run();
  Table table;
  bool failed = false;
  for (const api::Finding& finding : findings.items()) {
    const std::string& result = finding.result();
    failed |= result == kProblem;
    table.add({colourise(result == kProblem   ? Colour::kRed
                         : result == kWarning ? Colour::kYellow
                                              : Colour::kGreen,
                         result),
               finding.message()});
    if (!finding.remedy().empty()) table.add({"", "remedy: " + finding.remedy()});
  }
  fmt::print("{}", json ? api::to_json(findings) : table.text());
  return failed ? 1 : 0;
}

}  // namespace

Command doctor_command() {
  return {{"allot doctor",
           "",
           "Check this machine, and give a remedy for each finding.\nIt exits 1 on a problem, and "
           "0 on mere warnings.",
           {output_flag(),
            {"root", "DIR", "read proc/, sys/ and run/ under DIR"},
            api::run_dir_flag()}},
          doctor};
}

}  // namespace allot::cli
