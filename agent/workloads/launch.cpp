#include "agent/workloads/launch.h"

#include <sys/stat.h>

#include "agent/workloads/requests.h"
#include "api/values.h"
#include "lib/text/strings.h"
#include "resources/admission.h"

namespace allot::agent {
namespace {

pid_t process_of(const api::RunRequest::Process& process) {
  struct stat own {};
  if (::stat("/proc/self/ns/pid", &own) != 0 || own.st_ino != process.pid_namespace()) {
    throw failure("the caller is in another PID namespace than allotd; use --detach");
  }
  if (process.pid() <= 1 || process.pid() == ::getpid()) {
    throw bad_input("process {} cannot become a workload", process.pid());
  }
  return process.pid();
}

systemd::ServiceCommand command_of(const api::RunRequest& request) {
  const api::RunRequest::Service& service = request.service();
  if (service.arguments().empty() || !service.executable().starts_with('/') ||
      !service.directory().starts_with('/')) {
    throw bad_input("a service needs arguments, and absolute paths for its program and directory");
  }
  return {service.executable(),
          {service.arguments().begin(), service.arguments().end()},
          {service.environment().begin(), service.environment().end()},
          service.directory(),
          request.uid(),
          request.gid()};
}

}  // namespace

Launch launch_of(const api::RunRequest& request) {
  const Resources limits = api::from_quantities(request.limits());
  const std::string& token = request.token();
  if (!is_word(token, "") || token.size() < 8 || token.size() > 32) {
    throw bad_input("the token must be 8 to 32 letters and digits");
  }
  Launch launch{request.name(),
                make_requests(api::from_quantities(request.requests()), limits, request.priority()),
                limits};
  api::check_workload_name(launch.name);
  launch.declared.token = token;
  launch.uid = request.uid();
  launch.gid = request.gid();
  launch.wait_for_room = request.wait_for_room();
  if (request.has_process()) launch.pid = process_of(request.process());
  if (!request.has_process()) launch.service = command_of(request);
  return launch;
}

systemd::TransientUnit unit_of(const Launch& launch) {
  return {run_unit(launch.name, launch.service ? "service" : "scope"),
          describe_requests(launch.declared),
          launch.slice,
          unit_limits(launch.declared.resources, launch.limits),
          launch.service,
          launch.pid};
}

Limits unit_limits(const Resources& requests, const Resources& limits) {
  // A request for one CPU gives the weight 100, which is systemd's default for any unit.
  const Amount weight = amount_of(requests, kCpu).scaled(100, (1_cpus).count());
  Limits unit{{Property::kCpuWeight, {std::clamp(weight, Amount{1}, Amount{10'000})}}};
  if (requests.contains(kMemory)) unit[Property::kMemoryLow] = {requests.at(kMemory)};
  if (limits.contains(kMemory)) {
    unit[Property::kMemoryMax] = {limits.at(kMemory)};
    unit[Property::kMemorySwapMax] = {};  // Otherwise it could pass the limit by swapping.
  }
  if (limits.contains(kCpu)) unit[Property::kCpuQuota] = {limits.at(kCpu).rounded_up_to(10_mcpu)};
  // systemd's DefaultTasksMax applies, unless the workload has said how many tasks it needs.
  if (limits.contains(kPid) || requests.contains(kPid)) {
    unit[Property::kTasksMax] = {amount_of(limits, kPid, Amount::unlimited())};
  }
  return unit;
}

int oom_score_adjust(const Requests& declared, Amount allocatable_memory) {
  constexpr int kCritical = -997;
  constexpr std::int64_t kFirstToDie = 1000;
  // This is above zero, so that the system's own services outlive every ordinary workload.
  constexpr std::int64_t kLastToDie = 2;
  if (declared.priority >= kCriticalPriority) return kCritical;
  const std::int64_t whole = std::max<std::int64_t>(allocatable_memory.count(), 1);
  const Amount share = amount_of(declared.resources, kMemory).scaled(kFirstToDie, whole);
  return static_cast<int>(std::max(kFirstToDie - share.count(), kLastToDie));
}

}  // namespace allot::agent
