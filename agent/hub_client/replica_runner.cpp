#include "agent/hub_client/replica_runner.h"

#include "agent/workloads/requests.h"
#include "lib/files/files.h"
#include "lib/log/log.h"
#include "lib/tls/secrets.h"

namespace allot::agent {
namespace {

// Starting more at once would only keep PID 1 from its other work.
constexpr int kMostStarting = 4;
constexpr std::size_t kTokenBytes = 8;
constexpr std::size_t kPrefixDigits = 8;

std::string service_of(const std::string& name) { return run_unit(name, "service"); }

// In a slice's name a dash means nesting, so a dash in the tenant's name is escaped.
std::string slice_of(const std::string& tenant, const std::string& workload_slice) {
  if (tenant.empty()) return workload_slice;
  std::string slice = workload_slice.substr(0, workload_slice.rfind('.')) + "-tenant_";
  for (const char letter : tenant) slice += letter == '-' ? "\\x2d" : std::string(1, letter);
  return slice + ".slice";
}

systemd::ServiceCommand command_of(const api::ReplicaTemplate& replica, const std::string& name) {
  systemd::ServiceCommand command{
      replica.command(0), {replica.command().begin(), replica.command().end()}, {}, "/"};
  for (const auto& [variable, value] : api::sorted(replica.environment())) {
    command.environment.push_back(fmt::format("{}={}", variable, value));
  }
  command.environment.push_back("ALLOT_WORKLOAD=" + replica.workload());
  command.environment.push_back("ALLOT_REPLICA=" + name);
  command.sandbox = {replica.user()};
  return command;
}

}  // namespace

ReplicaRunner::ReplicaRunner(const Clock& clock, Launcher& launcher, const std::string& state_dir,
                             EvictionLookup eviction_of, Action on_count_changed)
    : clock_(clock),
      launcher_(launcher),
      token_prefix_(digest(state_dir).substr(0, kPrefixDigits)),
      eviction_of_(std::move(eviction_of)),
      on_count_changed_(std::move(on_count_changed)) {}

void ReplicaRunner::adopt_running() {
  for (const auto& [name, declared] : launcher_.launched()) {
    if (declared.replica_hash == 0 || !declared.token.starts_with(token_prefix_)) continue;
    sets_[name.substr(0, name.rfind('.'))].record_existing(name, declared);
  }
}

void ReplicaRunner::record_ended(ReplicaSet& set) {
  for (const auto& [name, replica] : std::map{set.replicas()}) {
    const std::string unit = service_of(name);
    if (!replica.started_at || launcher_.has_unit(unit)) continue;
    const auto eviction = eviction_of_(replica.token);
    const std::string cause = eviction ? fmt::format("{} was evicted: {}", name, *eviction)
                                       : fmt::format("{} ended; see journalctl -u {}", name, unit);
    set.record_ended(name, cause, eviction.has_value(), clock_.now());
  }
}

Instant ReplicaRunner::reconcile(const AdmittedByWorkload& admitted,
                                 const std::string& workload_slice) {
  for (const auto& [workload, one] : admitted) {
    if (one.kept.runs()) sets_.try_emplace(workload);
  }
  set_tenant_weights(admitted, workload_slice);
  const Instant now = clock_.now();
  Instant next = Instant::max();
  for (auto at = sets_.begin(); at != sets_.end();) {
    auto& [workload, set] = *at;
    const auto found = admitted.find(workload);
    const bool is_wanted = found != admitted.end() && found->second.kept.runs();
    record_ended(set);
    ReplicaSet::Actions actions =
        set.decide(is_wanted ? found->second.kept : DesiredReplicas{}, now);
    for (const std::string& name : actions.stops) stop(workload, name);
    try {
      for (; actions.starts > 0 && found->second.may_start && starting_ < kMostStarting;
           --actions.starts) {
        start(found->second.kept, workload_slice, set);
      }
    } catch (const Error& error) {
      const auto* no_room = dynamic_cast<const NoRoom*>(&error);
      set.record_no_room(error.what(), no_room ? no_room->short_of : std::set<std::string>{}, now);
    }
    next = std::min(next, set.next_change(now));
    at = !is_wanted && set.replicas().empty() ? sets_.erase(at) : std::next(at);
  }
  on_count_changed_();
  return next;
}

void ReplicaRunner::start(const DesiredReplicas& desired, const std::string& workload_slice,
                          ReplicaSet& set) {
  const api::ReplicaTemplate& replica = desired.entry.replica();
  std::string name;
  for (int number = 1;
       name.empty() || set.replicas().contains(name) || launcher_.is_name_in_use(name); ++number) {
    name = fmt::format("{}.{}", replica.workload(), number);
  }
  const Resources limits = api::from_quantities(replica.limits());
  Launch launch{name, make_requests(desired.requests, limits, replica.priority()), limits,
                command_of(replica, name)};
  launch.declared.token = token_prefix_ + random_hex(kTokenBytes);
  launch.declared.replica_hash = desired.entry.replica_hash();
  launch.slice = slice_of(replica.tenant(), workload_slice);
  // `set` is still there when this runs, since a set is erased only once it has no replicas.
  launch.done = [this, &set, name, program = replica.command(0)](const Outcome& error) {
    --starting_;
    if (!error) return set.record_started(name, clock_.now());
    const bool is_absent = program.starts_with('/') && !path_exists(program);
    const std::string cause =
        is_absent ? "this node has no program " + quote(program) : error->what();
    set.record_ended(name, cause, false, clock_.now());
    on_count_changed_();
  };
  launcher_.launch(launch);
  set.record_starting(name, launch.declared.token);
  ++starting_;
}

void ReplicaRunner::stop(const std::string& workload, const std::string& name) {
  log(Severity::kInfo, "stopping the replica " + name, {{"ALLOT_EVENT", "ReplicaStopped"}});
  launcher_.stop({.name = name, .unit = service_of(name)}, [=, this](const Outcome& error) {
    if (error && sets_.contains(workload)) sets_.at(workload).record_stop_failed(name);
  });
}

// Gives each tenant's slice the CPU weight and the MemoryLow of all its replicas together.
void ReplicaRunner::set_tenant_weights(const AdmittedByWorkload& admitted,
                                       const std::string& workload_slice) {
  std::map<std::string, Resources> requested;
  for (const auto& [slice, limits] : tenant_limits_) requested[slice];
  for (const auto& [workload, one] : admitted) {
    const std::string& tenant = one.kept.entry.replica().tenant();
    if (tenant.empty() || !one.kept.runs() || !one.may_start) continue;
    add_to(requested[slice_of(tenant, workload_slice)], one.kept.total());
  }
  for (const auto& [slice, all] : requested) {
    const Limits limits =
        unit_limits({{kCpu, amount_of(all, kCpu)}, {kMemory, amount_of(all, kMemory)}}, {});
    if (std::exchange(tenant_limits_[slice], limits) == limits) continue;
    launcher_.set_slice_limits(slice, limits, [this, unit = slice](const Outcome& error) {
      if (error) tenant_limits_[unit].clear();  // so that the next pass tries again
    });
  }
}

std::vector<Workload> ReplicaRunner::reserved(const AdmittedByWorkload& admitted) const {
  std::vector<Workload> entries;
  for (const auto& [name, one] : admitted) {
    DesiredReplicas missing = one.kept;
    if (missing.runs() && sets_.contains(name)) {
      missing.entry.set_count(
          std::max<std::int64_t>(missing.count() - sets_.at(name).used_slots(), 0));
    }
    if (missing.count() == 0) continue;
    Requests declared{missing.total(), missing.entry.replica().priority()};
    declared.resources.erase(kPods);
    if (missing.runs()) declared.replica_hash = missing.entry.replica_hash();
    entries.push_back({.name = name, .declared = declared, .replicas = missing.count()});
  }
  return entries;
}

}  // namespace allot::agent
