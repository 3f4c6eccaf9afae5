#include "agent/local_service.h"

#include "api/agent.pb.h"
#include "settings/values.h"

namespace allot {
namespace {

Done answer_when_done(const CallHandle& call) {
  return [call](const Outcome& error) {
    if (!error) call->send(api::Empty{});
    call->finish(error);
  };
}

// The figure is in force at once, and the caller hears when it would survive a power cut.
Done answer_when_saved(Agent& agent, const CallHandle& call) {
  return [&agent, call](const Outcome& error) {
    if (error) {
      call->finish(
          failure("the change is in force, but would not survive a restart: {}", error->what()));
    } else {
      call->answer(agent.upstreams().status());
    }
  };
}

void stop(EventLoop& loop, Agent& agent, const CallHandle& call) {
  const std::string name = call->request<api::StopRequest>().name();
  std::vector<Workload> named = agent.vacancy(false).workloads;
  std::erase_if(named, [&](const Workload& one) { return one.name != name && one.unit != name; });
  if (named.empty() || name.empty())
    throw failure("no workload is named {}; see 'allot ps'", quote(name));
  if (named.size() > 1) {
    throw bad_input("{} workloads are named {}; stop the right unit with systemctl", named.size(),
                    quote(name));
  }
  if (named[0].replicas)
    throw failure("the hub has booked {}; see 'allot scale' and 'allot drain'", name);
  if (named[0].unit.empty()) {
    agent.outside_bookings().release(name);
    call->answer(api::Empty{});
    agent.reconcile();
    return;
  }
  stop_workload(loop, agent.manager(), named[0], answer_when_done(call));
}

void admit(Agent& agent, const CallHandle& call) {
  Vacancy vacancy = agent.vacancy(false);
  agent.launcher().count_starting(vacancy);
  agent.outside_bookings().admit(call->request<api::AdmitRequest>(), vacancy.room);
  agent.reconcile_soon();
  call->answer(api::Empty{});
}

void dispatch(EventLoop& loop, Agent& agent, const CallHandle& call) {
  const auto is = [&](std::string_view name) {
    return call->method() == fmt::format("/allot.v1.Agent/{}", name);
  };
  if (is("GetStatus")) {
    call->answer(agent.status());
  } else if (is("WatchStatus")) {
    agent.upstreams().watch(call);
  } else if (is("ListEvents")) {
    call->answer(agent.events().list());
  } else if (is("GetHistory")) {
    call->answer(agent.history().periods());
  } else if (is("Run")) {
    agent.launcher().run(call->request<api::RunRequest>(), call);
  } else if (is("Stop")) {
    stop(loop, agent, call);
  } else if (is("Set")) {
    agent.desk().set(call->request<api::SetRequest>(), answer_when_saved(agent, call));
    agent.reconcile();
  } else if (is("Unset")) {
    agent.desk().unset(answer_when_saved(agent, call));
    agent.reconcile();
  } else if (is("Admit")) {
    admit(agent, call);
  } else if (is("Release")) {
    agent.outside_bookings().release(call->request<api::StopRequest>().name());
    agent.reconcile_soon();
    call->answer(api::Empty{});
  } else if (is("Join")) {
    const auto invitation = call->request<api::HubInvitation>();
    agent.envoy().join(parse_hosts(invitation.hubs()), invitation.token(), answer_when_done(call));
  } else if (is("Leave")) {
    agent.envoy().leave(answer_when_done(call));
  } else {
    call->finish_unknown();
  }
}

}  // namespace

void serve(EventLoop& loop, Agent& agent, const CallHandle& call) {
  try {
    if (!call->is_cancelled()) dispatch(loop, agent, call);
  } catch (const Error& error) {
    call->finish(error);
  }
}

}  // namespace allot
