#include "agent/fleet/replica_runner.h"

#include <sys/inotify.h>

#include "agent/workloads/booking.h"
#include "api/fields.h"
#include "files/files.h"
#include "systemd/journal.h"
#include "systemd/unit_files.h"
#include "tls/secrets.h"

namespace allot {
namespace {

// More at once would only keep PID 1 from everything else.
constexpr int kMostStarting = 4;
constexpr std::size_t kTokenBytes = 8;
constexpr std::size_t kMarkDigits = 8;

std::string unit_of(const std::string& name) { return run_unit(name, "service"); }

// A dash would nest it further.
std::string slice_of(const std::string& tenant, const std::string& workload_slice) {
  if (tenant.empty()) return workload_slice;
  std::string slice = workload_slice.substr(0, workload_slice.rfind('.')) + "-tenant_";
  for (const char letter : tenant) slice += letter == '-' ? "\\x2d" : std::string(1, letter);
  return slice + ".slice";
}

ServiceCommand command_of(const v1::ReplicaTemplate& replica, const std::string& name) {
  ServiceCommand command{
      replica.command(0), {replica.command().begin(), replica.command().end()}, {}, "/"};
  for (const auto& [variable, value] : sorted(replica.environment())) {
    command.environment.push_back(fmt::format("{}={}", variable, value));
  }
  command.environment.push_back("ALLOT_WORKLOAD=" + replica.workload());
  command.environment.push_back("ALLOT_REPLICA=" + name);
  command.guest = {replica.user()};
  return command;
}

}  // namespace

ReplicaRunner::ReplicaRunner(EventLoop& loop, const Places& places, ServiceManager& manager,
                             Launcher& launcher, const EventLog& events, Action on_change)
    : root_(places.root),
      mark_(digest(places.state_dir).substr(0, kMarkDigits)),
      manager_(manager),
      launcher_(launcher),
      events_(events),
      on_change_(std::move(on_change)),
      mailbox_(loop),
      wake_(loop, on_change_),
      units_(loop, IN_DELETE, [this](std::string_view unit) {
        if (!sets_.empty() && workload_name(unit) != unit) on_change_();
      }) {
  const std::string folder = parent_of(transient_unit_file(root_, "unit"));
  for (const std::string& unit : list_folder(folder)) {
    const auto booking = read_booking(root_, unit);
    if (!booking || booking->replica_hash == 0 || !booking->token.starts_with(mark_)) continue;
    const std::string name = workload_name(unit);
    sets_[name.substr(0, name.rfind('.'))].note_found(name, *booking);
  }
}

void ReplicaRunner::note_ended(ReplicaSet& set, Instant now) {
  for (const auto& [name, replica] : std::map{set.replicas()}) {
    const std::string unit = unit_of(name);
    if (!replica.started_at || path_exists(transient_unit_file(root_, unit))) continue;
    const auto eviction = events_.eviction_of(replica.token);
    set.note_ended(name,
                   eviction ? fmt::format("{} was evicted: {}", name, *eviction)
                            : fmt::format("{} ended; see journalctl -u {}", name, unit),
                   eviction.has_value(), now);
  }
}

void ReplicaRunner::run(const Acceptances& acceptances, const std::string& workload_slice,
                        Instant now) {
  for (const auto& [workload, acceptance] : acceptances) {
    if (acceptance.kept.runs()) sets_.try_emplace(workload);
  }
  // After a boot the folder is not there until the first transient unit is.
  if (!sets_.empty()) units_.add(parent_of(transient_unit_file(root_, "unit")));
  weigh_tenants(acceptances, workload_slice);
  Instant next = Instant::max();
  for (auto at = sets_.begin(); at != sets_.end();) {
    auto& [workload, set] = *at;
    const auto found = acceptances.find(workload);
    const bool is_wanted = found != acceptances.end() && found->second.kept.runs();
    note_ended(set, now);
    ReplicaSet::Steps steps = set.decide(is_wanted ? found->second.kept : Order{}, now);
    for (const std::string& name : steps.stops) stop(workload, name);
    for (; steps.starts > 0 && found->second.may_start && starting_ < kMostStarting;
         --steps.starts) {
      try {
        start(found->second.kept, workload_slice, set);
      } catch (const NoRoom& error) {
        set.note_no_room(error.what(), error.short_of, now);
        break;
      } catch (const Error& error) {
        set.note_no_room(error.what(), {}, now);
        break;
      }
    }
    next = std::min(next, set.next_change(now));
    at = !is_wanted && set.replicas().empty() ? sets_.erase(at) : std::next(at);
  }
  if (next != Instant::max()) wake_.fire_in(next - now);
}

void ReplicaRunner::start(const Order& order, const std::string& workload_slice, ReplicaSet& set) {
  const v1::ReplicaTemplate& replica = order.entry.replica();
  std::string name;
  for (int number = 1; name.empty() || set.replicas().contains(name) || launcher_.is_in_use(name);
       ++number) {
    name = fmt::format("{}.{}", replica.workload(), number);
  }
  const Resources limits = from_quantities(replica.limits());
  Booking booking = make_booking(order.requests, limits, replica.priority());
  booking.token = mark_ + random_hex(kTokenBytes);
  booking.replica_hash = order.entry.replica_hash();
  const TransientUnit unit{unit_of(name), describe_booking(booking),
                           slice_of(replica.tenant(), workload_slice),
                           unit_limits(order.requests, limits), command_of(replica, name)};
  // A set outlives its replicas, those being started included.
  launcher_.run_replica(
      name, booking, unit,
      mailbox_.guard([this, &set, name, program = replica.command(0)](const Outcome& error) {
        --starting_;
        if (error) {
          const bool is_absent = program.starts_with('/') && !path_exists(program);
          set.note_ended(name,
                         is_absent ? "this node has no program " + quote(program) : error->what(),
                         false, monotonic_now());
        } else {
          set.note_started(name, monotonic_now());
        }
      }));
  set.note_starting(name, booking.token);
  ++starting_;
}

void ReplicaRunner::stop(const std::string& workload, const std::string& name) {
  log(Severity::kInfo, "stopping the replica " + name, {{"ALLOT_EVENT", "ReplicaStopped"}});
  manager_.stop(unit_of(name), mailbox_.guard([this, workload, name](const Outcome& error) {
    if (error && sets_.contains(workload)) sets_.at(workload).note_stop_failed(name);
  }));
}

void ReplicaRunner::weigh_tenants(const Acceptances& acceptances,
                                  const std::string& workload_slice) {
  std::map<std::string, Resources> booked;
  for (const auto& [slice, limits] : weighed_) booked[slice];
  for (const auto& [workload, acceptance] : acceptances) {
    const std::string& tenant = acceptance.kept.entry.replica().tenant();
    if (tenant.empty() || !acceptance.kept.runs() || !acceptance.may_start) continue;
    add_to(booked[slice_of(tenant, workload_slice)], acceptance.kept.total());
  }
  for (const auto& [slice, requests] : booked) {
    Limits limits = unit_limits(
        {{kCpu, amount_of(requests, kCpu)}, {kMemory, amount_of(requests, kMemory)}}, {});
    if (std::exchange(weighed_[slice], limits) == limits) continue;
    manager_.set_limits(slice, limits, mailbox_.guard([this, unit = slice](const Outcome& error) {
      if (error) weighed_[unit].clear();
    }));
  }
}

}  // namespace allot
