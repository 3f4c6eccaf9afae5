#include "agent/workloads/launcher.h"

#include "agent/workloads/requests.h"
#include "lib/files/files.h"
#include "systemd/unit_files.h"

namespace allot::agent {

constexpr std::size_t kLongestQueue = 512;

void stop_workload(systemd::ServiceManager& systemd, const Workload& workload, Done done) {
  if (workload.manager)
    return systemd.stop_user_unit(*workload.manager, workload.unit, std::move(done));
  systemd.stop(workload.unit, std::move(done));
}

void SystemdLauncher::launch(Launch launch) {
  const Availability node = availability_for(launch);
  // A client sends its request again if allotd restarts before it has answered.
  if (is_started(launch) && !allocations_.is_starting(launch.name))
    return finish(launch, std::nullopt);
  if (is_name_in_use(launch.name)) {
    throw bad_input("the name {} is in use; choose another, or end that one with 'allot stop {}'",
                    quote(launch.name), launch.name);
  }
  if (launch.wait_for_room) {
    if (waiting_.size() >= kLongestQueue) {
      throw Error(ErrorKind::kNoRoom,
                  fmt::format("the queue is at its limit of {}", kLongestQueue));
    }
    waiting_.push_back({std::move(launch)});
    return start_waiting();
  }
  const Requests& wanted = launch.declared;
  if (const auto why = admission_refusal(node, wanted.resources, wanted.priority)) {
    throw NoRoom{launch.name, *why, short_resources(node, wanted.resources, wanted.priority)};
  }
  start(std::move(launch));
}

Availability SystemdLauncher::availability_for(const Launch& launch) {
  const bool is_replica = launch.declared.replica_hash != 0;
  Availability node =
      allocations_.availability(is_replica ? Claimant::kReplica : Claimant::kLocalWork);
  if (const auto& why = allocations_.offer().only_reports) {
    throw failure("this agent confines no workloads, so it starts none: {}", *why);
  }
  return node;
}

// Whether systemd has the unit of this very launch, and not just one of the same name.
bool SystemdLauncher::is_started(const Launch& launch) const {
  const auto existing = read_requests(root_, unit_of(launch).name);
  return existing && existing->token == launch.declared.token;
}

// systemd accepts a process that has just died, and then waits for ever for the scope to empty.
bool SystemdLauncher::is_empty_scope(const Launch& launch) const {
  if (launch.service) return false;
  const std::string cgroup = systemd::slice_cgroup(launch.slice) + "/" + unit_of(launch).name;
  bool is_empty = false;
  run_guarded([&] { is_empty = !machine_.cgroup(cgroup).is_populated(); });
  return is_empty;
}

bool SystemdLauncher::has_unit(const std::string& unit) const {
  return path_exists(systemd::transient_unit_file(root_, unit));
}

bool SystemdLauncher::is_name_in_use(const std::string& name) const {
  const auto waits = [&](const Waiting& one) {
    return one.launch.name == name && !one.launch.is_cancelled();
  };
  return allocations_.is_starting(name) || std::ranges::any_of(waiting_, waits) ||
         has_unit(run_unit(name, "scope")) || has_unit(run_unit(name, "service"));
}

std::map<std::string, Requests> SystemdLauncher::launched() const {
  std::map<std::string, Requests> found;
  for (const std::string& unit : list_folder(systemd::transient_unit_file(root_, ""))) {
    if (!unit.ends_with(".service") && !unit.ends_with(".scope")) continue;
    if (const auto requests = read_requests(root_, unit)) found[workload_name(unit)] = *requests;
  }
  return found;
}

void SystemdLauncher::start_waiting() {
  std::erase_if(waiting_, [](const Waiting& one) { return one.launch.is_cancelled(); });
  if (waiting_.empty() || allocations_.offer().not_ready) return;
  Availability node;
  if (const Outcome error = outcome_of([&] { node = availability_for(waiting_.front().launch); })) {
    for (const Waiting& one : std::exchange(waiting_, {})) one.launch.done(error);
    return;
  }
  std::optional<std::string> ahead;  // the first that must wait, which nobody may overtake
  std::erase_if(waiting_, [&](Waiting& one) {
    const auto refusal_by = [&wanted = one.launch.declared](const Availability& some) {
      return admission_refusal(some, wanted.resources, wanted.priority);
    };
    const auto why = refusal_by(node);
    if (!why && !ahead) {
      add_to(node.requested, total_requests({{.declared = one.launch.declared}}));
      start(one.launch);
      return true;
    }
    const char* hint =
        refusal_by({node.allocatable}) ? "; it cannot start unless allocatable grows" : "";
    api::RunProgress progress;
    progress.set_waiting_for(why ? *why + hint : *ahead + " is ahead in the queue");
    if (std::exchange(one.reason, progress.waiting_for()) != progress.waiting_for())
      one.launch.on_progress(progress);
    // A workload that even an empty node would refuse must not hold up the rest.
    if (!ahead && !refusal_by(node.emptied())) ahead = one.launch.name;
    return false;
  });
}

api::RunProgress SystemdLauncher::progress_of(const Launch& launch) const {
  api::RunProgress progress;
  progress.set_unit(unit_of(launch).name);
  progress.set_scratch_directory(scratch_.path_of(progress.unit(), launch.declared.token));
  progress.set_oom_score_adjust(
      oom_score_adjust(launch.declared, amount_of(allocations_.offer().allocatable, kMemory)));
  return progress;
}

// Makes the scratch directory, and then the unit.
void SystemdLauncher::start(Launch launch) {
  allocations_.add_starting(launch.name, launch.declared);
  const api::RunProgress progress = progress_of(launch);
  const std::string& scratch = progress.scratch_directory();
  const bool is_sandboxed = launch.service && launch.service->sandbox;
  if (launch.slice.empty()) launch.slice = allocations_.offer().slice;
  // Where the kernel counts hugepages against MemoryMax, they must not use up the memory limit.
  if (allocations_.offer().charges_hugepages && launch.limits.contains(kMemory))
    launch.limits[kMemory] += hugepage_total(launch.declared.resources);
  if (auto& service = launch.service) {
    service->oom_score_adjust = progress.oom_score_adjust();
    if (is_sandboxed) service->sandbox->temporary = scratch + "/tmp";
    service->environment.push_back("ALLOT_SCRATCH=" + (is_sandboxed ? "/tmp" : scratch));
  }
  const auto on_started = [this, launch](const Outcome& error) {
    const bool runs = !error && !launch.is_cancelled() && !is_empty_scope(launch);
    if (runs || !is_started(launch)) return finish(launch, error);
    // The unit exists, although its start failed, or its caller or its process has gone.
    systemd_.stop(unit_of(launch).name, [=, this](const Outcome&) { finish(launch, error); });
  };
  scratch_.create(scratch, launch.uid, launch.gid, is_sandboxed, [=, this](const Outcome& error) {
    if (error || launch.is_cancelled()) return finish(launch, error.value_or(failure("cancelled")));
    systemd_.start_transient(unit_of(launch), on_started);
  });
}

void SystemdLauncher::finish(const Launch& launch, const Outcome& error) {
  const api::RunProgress progress = progress_of(launch);
  allocations_.remove_starting(launch.name);
  scratch_.allow_removal(progress.scratch_directory());
  if (error) return launch.done(failure("cannot start {}: {}", launch.name, error->what()));
  launch.on_progress(progress);
  launch.done(std::nullopt);
}

}  // namespace allot::agent
