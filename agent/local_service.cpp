#include "agent/local_service.h"

#include "api/agent.grpc.pb.h"
#include "api/values.h"
#include "lib/rpc/routes.h"

namespace allot::agent {
namespace {

template <typename Request>
Done answer_when_done(const TypedCall<Request, api::Empty>& call) {
  return [call](const Outcome& error) { error ? call->finish(error) : call.answer({}); };
}

// A change of settings is in force at once. Its caller is answered once it is on disk too.
template <typename Request>
Done answer_when_saved(Agent& agent, const TypedCall<Request, api::NodeStatus>& call) {
  return [&agent, call](const Outcome& error) {
    if (!error) return call.answer(agent.publisher().status());
    call->finish(
        failure("the change is in force, but would not survive a restart: {}", error->what()));
  };
}

void run(Agent& agent, const TypedCall<api::RunRequest, api::RunProgress>& call) {
  const api::RunRequest request = call.request();
  Launch launch = launch_of(request);
  launch.is_cancelled = [call] { return call->is_cancelled(); };
  launch.on_progress = [call](const api::RunProgress& progress) { call.send(progress); };
  launch.done = [call](const Outcome& error) { call->finish(error); };
  // When a queued caller gives up, those behind it may be able to start.
  if (request.wait_for_room()) call->when_cancelled([&agent] { agent.launcher().start_waiting(); });
  agent.launcher().launch(std::move(launch));
}

void stop(Agent& agent, const TypedCall<api::StopRequest, api::Empty>& call) {
  const std::string name = call.request().name();
  std::vector<Workload> named = agent.allocations().list();
  std::erase_if(named, [&](const Workload& one) { return one.name != name && one.unit != name; });
  if (named.empty() || name.empty())
    throw failure("no workload is named {}; see 'allot ps'", quote(name));
  if (named.size() > 1) {
    throw bad_input("{} workloads are named {}; stop the right unit with systemctl", named.size(),
                    quote(name));
  }
  if (named[0].replicas)
    throw failure("the hub has booked {}; see 'allot scale' and 'allot drain'", name);
  if (!named[0].unit.empty()) return agent.launcher().stop(named[0], answer_when_done(call));
  agent.allocations().remove_external(name);
  call.answer({});
  agent.reconcile();
}

}  // namespace

CallHandler local_service(Agent& agent) {
  Routes routes;
  routes.add(ALLOT_METHOD(api::Agent, GetStatus),
             [&](const auto& call) { call.answer(agent.refresh_status()); });
  routes.add(ALLOT_METHOD(api::Agent, WatchStatus),
             [&](const auto& call) { agent.publisher().add_watcher(call); });
  routes.add(ALLOT_METHOD(api::Agent, ListEvents), [&](const auto& call) {
    // `packed` has EventList's wire format, but keeps each event serialized. Building a real
    // EventList would take several times the memory.
    call->send_bytes(agent.events().packed().SerializeAsString());
    call->finish(std::nullopt);
  });
  routes.add(ALLOT_METHOD(api::Agent, GetHistory),
             [&](const auto& call) { call.answer(agent.history()); });
  routes.add(ALLOT_METHOD(api::Agent, Run), [&](const auto& call) { run(agent, call); });
  routes.add(ALLOT_METHOD(api::Agent, Stop), [&](const auto& call) { stop(agent, call); });
  routes.add(ALLOT_METHOD(api::Agent, Set), [&](const auto& call) {
    agent.config().set(call.request(), answer_when_saved(agent, call));
    agent.reconcile();
  });
  routes.add(ALLOT_METHOD(api::Agent, Unset), [&](const auto& call) {
    agent.config().unset(answer_when_saved(agent, call));
    agent.reconcile();
  });
  routes.add(ALLOT_METHOD(api::Agent, Reload), [&](const auto& call) {
    if (const auto problem = agent.reload())
      throw bad_input("{}; the last good settings stay", *problem);
    call.answer({});
  });
  routes.add(ALLOT_METHOD(api::Agent, Admit), [&](const auto& call) {
    agent.allocations().add_external(call.request());
    call.answer({});
  });
  routes.add(ALLOT_METHOD(api::Agent, Release), [&](const auto& call) {
    agent.allocations().remove_external(call.request().name());
    call.answer({});
  });
  routes.add(ALLOT_METHOD(api::Agent, Join), [&](const auto& call) {
    const api::HubInvitation invitation = call.request();
    agent.hub_client().join(api::parse_hosts(invitation.hubs()), invitation.token(),
                            answer_when_done(call));
  });
  routes.add(ALLOT_METHOD(api::Agent, Leave),
             [&](const auto& call) { agent.hub_client().leave(answer_when_done(call)); });
  return std::bind_front(&Routes::dispatch, std::move(routes));
}

}  // namespace allot::agent
