// The methods of api/hub.proto, and who may call each.

#include "api/hub.grpc.pb.h"
#include "cluster/scheduler/status.h"
#include "cluster/server/leader.h"
#include "lib/rpc/routes.h"

namespace allot::cluster {
namespace {

// What a handler works with.
struct Request {
  Leader& leader;
  Fleet& fleet;
  Caller caller;
};

// Collects the items of a reply, and keeps those whose names the caller asked for.
template <typename List>
struct Selection {
  std::set<std::string> names;  // none means all
  std::set<std::string> missing = names;
  List list{};

  bool wants(const std::string& name) const { return names.empty() || names.contains(name); }
  template <typename Item>
  void add(Item item) {
    missing.erase(item.name());
    if (wants(item.name())) *list.add_items() = std::move(item);
  }
};

enum class Access { kCheckedByHandler, kTenantsToo, kAdministrators };

// Adds the three kinds of method to the routes.
struct RouteTable {
  Routes routes;
  Leader& leader;

  // `handler` gets the Request and the call, and answers by itself.
  template <typename Method, typename Handler>
  void add(const Method& method, Access access, Handler handler) {
    routes.add(method, [&hub = leader, access, handler](const auto& call) {
      Caller caller{""};
      if (access != Access::kCheckedByHandler)
        caller = hub.enrolment.caller(call->peer(), wall_now());
      if (access == Access::kAdministrators) caller.require_administrator();
      handler(Request{hub, hub.fleet, caller}, call);
    });
  }

  // `change` makes a change and returns the reply, which is sent once the change is stored.
  template <typename Method, typename Change>
  void add_change(const Method& method, Access access, Change change) {
    add(method, access, [change](const Request& in, const auto& call) {
      in.leader.reconciler.answer(call, [reply = change(in, call)] { return reply; });
    });
  }

  // `collect` offers every item to a Selection. It runs after the next step, so that the reply
  // shows only what is stored.
  template <typename List, typename Collect>
  void add_list(const Method<api::Names, List>& method, Access access, const char* kind,
                Collect collect) {
    add(method, access, [kind, collect](const Request& in, const auto& call) {
      in.leader.reconciler.answer(call, [in, kind, collect, asked = call.request()] {
        Selection<List> out{{asked.names().begin(), asked.names().end()}};
        collect(in, out);
        if (out.missing.empty()) return std::move(out.list);
        throw failure("there is no {} {}", kind, quote(*out.missing.begin()));
      });
    });
  }
};

using In = const Request&;

void add_node_methods(RouteTable& table) {
  constexpr Access kAccess = Access::kCheckedByHandler;
  table.add(ALLOT_METHOD(api::Hub, Connect), kAccess,
            [](In in, const auto& call) { in.leader.streams.connect(call); });
  table.add_change(ALLOT_METHOD(api::Hub, Join), kAccess, [](In in, const auto& call) {
    return in.leader.enrolment.join(call.request(), Moment::now());
  });
  table.add_change(ALLOT_METHOD(api::Hub, Renew), kAccess, [](In in, const auto& call) {
    return in.leader.enrolment.renew(call->peer(), call.request(), wall_now());
  });
}

void add_tenant_methods(RouteTable& table) {
  constexpr Access kAccess = Access::kTenantsToo;
  table.add(ALLOT_METHOD(api::Hub, Apply), kAccess,
            [](In in, const auto& call) { in.leader.apply(call); });
  table.add_change(ALLOT_METHOD(api::Hub, Delete), kAccess, [](In in, const auto& call) {
    const api::Names names = call.request();
    api::Changes changes = log_changes(erase(in.fleet, in.caller, names, wall_now()));
    if (names.kind() == "node") in.leader.streams.close_deleted();
    if (names.kind() == "tenant") in.leader.forget_replies();
    return changes;
  });
  table.add_change(ALLOT_METHOD(api::Hub, Scale), kAccess, [](In in, const auto& call) {
    return log_changes(scale(in.fleet, in.caller, call.request()));
  });
  table.add_list(ALLOT_METHOD(api::Hub, GetWorkloads), kAccess, "workload", [](In in, auto& out) {
    const Model& model = in.fleet.planner.model();
    for (const auto& [name, placement] : model.workloads) {
      if (out.wants(name) && in.caller.sees(placement.spec.tenant()))
        out.add(status_of(model, placement));
    }
  });
  table.add(ALLOT_METHOD(api::Hub, WatchWorkload), kAccess, [](In in, const auto& call) {
    const api::Names names = call.request();
    if (names.names_size() != 1) throw bad_input("name one workload to watch");
    in.leader.watchers.add(call, in.caller, names.names(0));
    in.leader.reconciler.step_soon();
  });
  table.add_list(ALLOT_METHOD(api::Hub, GetTenants), kAccess, "tenant", [](In in, auto& out) {
    for (const auto& [name, tenant] : in.fleet.planner.tenants()) {
      if (in.caller.sees(name)) out.add(in.fleet.tenants.status_of(name));
    }
  });
}

void add_administrator_methods(RouteTable& table) {
  constexpr Access kAccess = Access::kAdministrators;
  table.add_list(ALLOT_METHOD(api::Hub, GetNodes), kAccess, "node", [](In in, auto& out) {
    for (const auto& [name, member] : in.fleet.registry.members()) {
      if (out.wants(name)) out.add(in.fleet.registry.status_of(member));
    }
  });
  table.add_list(ALLOT_METHOD(api::Hub, GetConfigs), kAccess, "config", [](In in, auto& out) {
    for (auto& status : in.fleet.rollouts.statuses()) out.add(std::move(status));
  });
  table.add_list(ALLOT_METHOD(api::Hub, GetQuotaSources), kAccess, "quotasource",
                 [](In in, auto& out) {
                   for (auto& status : in.leader.source_statuses()) out.add(std::move(status));
                 });
  table.add_list(ALLOT_METHOD(api::Hub, GetRebalancePolicies), kAccess, "rebalancepolicy",
                 [](In in, auto& out) {
                   for (const auto& [name, policy] : in.fleet.policies())
                     out.add(policy.rebalancer.policy());
                 });
  table.add_list(ALLOT_METHOD(api::Hub, GetTokens), kAccess, "token", [](In in, auto& out) {
    for (const auto all = in.fleet.tokens.list(); const auto& token : all.items()) out.add(token);
  });
  table.add_list(ALLOT_METHOD(api::Hub, GetContexts), kAccess, "context", [](In in, auto& out) {
    for (const auto all = in.fleet.contexts.list(); const auto& one : all.items()) out.add(one);
  });
  table.add_change(ALLOT_METHOD(api::Hub, EditNodes), kAccess, [](In in, const auto& call) {
    return log_changes(edit_nodes(in.fleet, call.request()));
  });
  table.add_change(ALLOT_METHOD(api::Hub, CreateToken), kAccess, [](In in, const auto& call) {
    return in.leader.enrolment.create_token(call.request(), wall_now());
  });
  table.add_change(ALLOT_METHOD(api::Hub, CreateContext), kAccess, [](In in, const auto& call) {
    return in.leader.enrolment.create_context(call.request(), wall_now());
  });
  table.add_change(ALLOT_METHOD(api::Hub, Rebalance), kAccess, [](In in, const auto& call) {
    const api::RebalanceRequest request = call.request();
    return in.fleet.rebalance(request.policy(), request.dry_run() ? Run::kDry : Run::kForReal,
                              Moment::now());
  });
}

}  // namespace

CallHandler hub_service(Leader& leader) {
  RouteTable table{{}, leader};
  add_node_methods(table);
  add_tenant_methods(table);
  add_administrator_methods(table);
  return std::bind_front(&Routes::dispatch, std::move(table.routes));
}

}  // namespace allot::cluster
