#include "agent/workloads/launcher.h"

#include <sys/stat.h>

#include "agent/workloads/booking.h"
#include "agent/workloads/roster.h"
#include "api/agent.pb.h"
#include "api/fields.h"
#include "files/files.h"
#include "systemd/unit_files.h"
#include "text/words.h"

namespace allot {
namespace {

constexpr std::size_t kLongestQueue = 512;

Booking booking_of(const api::RunRequest& request, const Resources& limits) {
  const std::string& token = request.token();
  if (!is_word(token, "") || token.size() < 8 || token.size() > 32) {
    throw bad_input("the token must be 8 to 32 letters and digits");
  }
  Booking booking = make_booking(from_quantities(request.requests()), limits, request.priority());
  booking.token = token;
  return booking;
}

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

ServiceCommand command_of(const api::RunRequest& request) {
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

Launcher::Launcher(ServiceManager& manager, Scratch& scratch, std::string root,
                   std::function<Vacancy()> look, Action on_change)
    : manager_(manager),
      scratch_(scratch),
      root_(std::move(root)),
      look_(std::move(look)),
      on_change_(std::move(on_change)) {}

void Launcher::run(const api::RunRequest& request, const CallHandle& call) {
  const Resources limits = from_quantities(request.limits());
  const Booking booking = booking_of(request, limits);
  TransientUnit unit{run_unit(request.name(), request.has_process() ? "scope" : "service"),
                     describe_booking(booking), "", unit_limits(booking.requests, limits)};
  if (request.has_process()) {
    unit.pid = process_of(request.process());
  } else {
    unit.service = command_of(request);
  }
  const auto launch = std::make_shared<Launch>(
      Launch{call, request.name(), booking, unit, request.uid(), request.gid()});
  launch->scratch = scratch_.path_of(unit.name, booking.token);

  Vacancy now = vacancy();
  launch->oom_score = oom_score_adjust(booking, amount_of(now.room.allocatable, kMemory));
  if (is_repeat(launch)) {
    conclude(launch, std::nullopt);
    return;
  }
  if (request.wait_for_room()) {
    if (waiting_.size() >= kLongestQueue) {
      throw Error(Fault::kNoRoom, fmt::format("the queue is at its limit of {}", kLongestQueue));
    }
    waiting_.push_back(launch);
    call->when_cancelled(on_change_);
    admit_waiting();
  } else if (const auto reason = refusal(now.room, booking)) {
    throw Error(Fault::kNoRoom, fmt::format("no room for {}: {}", launch->name, *reason));
  } else {
    start(launch, now);
  }
}

// Refuses a name that is in use, unless by this very request, sent again after allotd restarted.
bool Launcher::is_repeat(const LaunchHandle& launch) {
  const auto existing = read_booking(root_, launch->unit.name);
  if (existing && existing->token == launch->booking.token && !starting_.contains(launch->name)) {
    return true;
  }
  if (is_in_use(launch->name)) {
    throw bad_input("the name {} is in use; choose another, or end that one with 'allot stop {}'",
                    quote(launch->name), launch->name);
  }
  return false;
}

bool Launcher::is_in_use(const std::string& name) const {
  const auto waits = [&](const LaunchHandle& other) {
    return other->name == name && !other->is_cancelled();
  };
  return starting_.contains(name) || std::ranges::any_of(waiting_, waits) ||
         path_exists(transient_unit_file(root_, run_unit(name, "scope"))) ||
         path_exists(transient_unit_file(root_, run_unit(name, "service")));
}

void Launcher::run_replica(const std::string& name, const Booking& booking,
                           const TransientUnit& unit, Done done) {
  Vacancy now = look_();
  // The room that is kept for replicas is for this one.
  std::erase_if(now.workloads,
                [](const Workload& one) { return one.replicas && one.booking.replica_hash != 0; });
  now.room.requested = total_requests(now.workloads);
  count_starting(now);
  if (const auto reason = refusal(now.room, booking)) {
    throw NoRoom(fmt::format("no room for {}: {}", name, *reason),
                 short_resources(now.room, booking));
  }
  now.slice = unit.slice;
  const auto launch = std::make_shared<Launch>(Launch{nullptr, name, booking, unit, 0, 0});
  launch->scratch = scratch_.path_of(unit.name, booking.token);
  launch->done = std::move(done);
  start(launch, now);
}

Vacancy Launcher::vacancy() const {
  Vacancy now = look_();
  count_starting(now);
  return now;
}

void Launcher::count_starting(Vacancy& now) const {
  std::set<std::string_view> running;
  for (const Workload& workload : now.workloads) running.insert(workload.booking.token);
  for (const auto& [name, launch] : starting_) {
    if (running.contains(launch->booking.token)) continue;
    add_to(now.room.requested, launch->booking.requests);
    now.room.requested[kPods] += Amount{1};
  }
}

void Launcher::admit_waiting() {
  std::erase_if(waiting_, [](const LaunchHandle& launch) { return launch->is_cancelled(); });
  if (waiting_.empty()) return;
  Vacancy now;
  try {
    now = vacancy();
  } catch (const Error& error) {
    for (const LaunchHandle& launch : std::exchange(waiting_, {})) launch->call->finish(error);
    return;
  }
  std::optional<std::string> ahead;
  std::erase_if(waiting_, [&](const LaunchHandle& launch) {
    const auto reason = refusal(now.room, launch->booking);
    if (!reason && !ahead) {
      start(launch, now);
      return true;
    }
    const bool is_too_large = refusal({now.room.allocatable, {}}, launch->booking).has_value();
    wait(launch, reason
                     ? *reason + (is_too_large ? "; it cannot start unless allocatable grows" : "")
                     : fmt::format("{} is ahead in the queue", *ahead));
    // One that even an empty node would refuse must not hold up the rest.
    if (!ahead && !is_barred(now.room, launch->booking)) ahead = launch->name;
    return false;
  });
}

void Launcher::wait(const LaunchHandle& launch, const std::string& reason) {
  if (std::exchange(launch->waiting_for, reason) == reason) return;
  api::RunProgress progress;
  progress.set_waiting_for(reason);
  launch->call->send(progress);
}

void Launcher::start(const LaunchHandle& launch, Vacancy& vacancy) {
  add_to(vacancy.room.requested, launch->booking.requests);
  vacancy.room.requested[kPods] += Amount{1};
  starting_[launch->name] = launch;
  launch->oom_score =
      oom_score_adjust(launch->booking, amount_of(vacancy.room.allocatable, kMemory));
  launch->unit.slice = vacancy.slice;
  if (auto& service = launch->unit.service) {
    service->oom_score_adjust = launch->oom_score;
    if (service->guest) service->guest->temporary = launch->scratch + "/tmp";
    service->environment.push_back("ALLOT_SCRATCH=" + (service->guest ? "/tmp" : launch->scratch));
  }
  scratch_.create(
      launch->scratch, launch->uid, launch->gid, !launch->call,
      [this, launch](const Outcome& error) {
        if (error || launch->is_cancelled()) {
          conclude(launch, error.value_or(failure("cancelled")));
          return;
        }
        manager_.start_transient(launch->unit, [this, launch](const Outcome& outcome) {
          const auto made = read_booking(root_, launch->unit.name);
          if ((outcome || launch->is_cancelled()) && made && made->token == launch->booking.token) {
            manager_.stop(launch->unit.name,
                          [this, launch, outcome](const Outcome&) { conclude(launch, outcome); });
          } else {
            conclude(launch, outcome);
          }
        });
      });
}

void Launcher::conclude(const LaunchHandle& launch, const Outcome& error) {
  starting_.erase(launch->name);
  scratch_.let_go(launch->scratch);
  const Outcome outcome =
      error ? Outcome{failure("cannot start {}: {}", launch->name, error->what())} : error;
  if (!launch->call) {
    launch->done(outcome);
  } else if (outcome) {
    launch->call->finish(outcome);
  } else {
    api::RunProgress progress;
    progress.set_unit(launch->unit.name);
    progress.set_scratch_directory(launch->scratch);
    progress.set_oom_score_adjust(launch->oom_score);
    launch->call->send(progress);
    launch->call->finish(std::nullopt);
  }
  on_change_();
}

}  // namespace allot
