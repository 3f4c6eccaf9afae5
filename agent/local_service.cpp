#include "agent/local_service.h"

#include "api/agent.pb.h"

namespace allot {
namespace {

template <typename Request>
Request request_of(const CallHandle& call) {
  Request request;
  call->read_request(request);
  return request;
}

void answer(const CallHandle& call, const google::protobuf::Message& reply) {
  call->send(reply);
  call->finish(std::nullopt);
}

// The figure is in force at once, and the caller hears when it would survive a power cut.
Done answer_when_saved(Agent& agent, const CallHandle& call) {
  return [&agent, call](const Outcome& error) {
    if (error) {
      call->finish(
          failure("the change is in force, but would not survive a restart: {}", error->what()));
    } else {
      answer(call, agent.upstreams().status());
    }
  };
}

void stop(EventLoop& loop, Agent& agent, const CallHandle& call) {
  const std::string name = request_of<api::StopRequest>(call).name();
  std::vector<Workload> named = agent.vacancy(false).workloads;
  std::erase_if(named, [&](const Workload& one) { return one.name != name && one.unit != name; });
  if (named.empty() || name.empty())
    throw failure("no workload is named {}; see 'allot ps'", quote(name));
  if (named.size() > 1) {
    throw bad_input("{} workloads are named {}; stop the right unit with systemctl", named.size(),
                    quote(name));
  }
  if (named[0].unit.empty()) {
    agent.outside_bookings().release(name);
    answer(call, api::Empty{});
    agent.reconcile();
    return;
  }
  stop_workload(loop, agent.manager(), named[0], [call](const Outcome& error) {
    if (!error) call->send(api::Empty{});
    call->finish(error);
  });
}

void admit(Agent& agent, const CallHandle& call) {
  Vacancy vacancy = agent.vacancy(false);
  agent.launcher().count_starting(vacancy);
  agent.outside_bookings().admit(request_of<api::AdmitRequest>(call), vacancy.room);
  agent.reconcile_soon();
  answer(call, api::Empty{});
}

void dispatch(EventLoop& loop, Agent& agent, const CallHandle& call) {
  const auto is = [&](std::string_view name) {
    return call->method() == fmt::format("/allot.v1.Agent/{}", name);
  };
  if (is("GetStatus")) {
    answer(call, agent.status());
  } else if (is("WatchStatus")) {
    agent.upstreams().watch(call);
  } else if (is("ListEvents")) {
    answer(call, agent.events().list());
  } else if (is("GetHistory")) {
    answer(call, agent.history().periods());
  } else if (is("Run")) {
    agent.launcher().run(request_of<api::RunRequest>(call), call);
  } else if (is("Stop")) {
    stop(loop, agent, call);
  } else if (is("Set")) {
    agent.desk().set(request_of<api::SetRequest>(call), answer_when_saved(agent, call));
    agent.reconcile();
  } else if (is("Unset")) {
    agent.desk().unset(answer_when_saved(agent, call));
    agent.reconcile();
  } else if (is("Admit")) {
    admit(agent, call);
  } else if (is("Release")) {
    agent.outside_bookings().release(request_of<api::StopRequest>(call).name());
    agent.reconcile_soon();
    answer(call, api::Empty{});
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
