// The methods of api/hub.proto, and who may call each.

#include "cluster/hub/leader.h"
#include "cluster/plan/status.h"

namespace allot {
namespace {

struct Request {
  Leader& leader;
  Fleet& fleet;
  const CallHandle& call;
  Caller caller;

  // For a change that has been made.
  template <typename Message>
  void reply(Message message) const {
    leader.steps.answer(call, [kept = std::move(message)] { return kept; });
  }

  // `each(wanted, add)` offers the items; it may pass over those whose names are not wanted.
  template <typename List, typename Each>
  void list(const char* kind, Each each) const {
    const auto asked = call->request<api::Names>();
    leader.steps.answer(call,
                        [kind, each, names = std::set(asked.names().begin(), asked.names().end())] {
                          List items;
                          std::set<std::string> missing = names;
                          const auto wanted = [&](const std::string& name) {
                            return names.empty() || names.contains(name);
                          };
                          each(wanted, [&](auto item) {
                            missing.erase(item.name());
                            if (wanted(item.name())) *items.add_items() = std::move(item);
                          });
                          if (!missing.empty())
                            throw failure("there is no {} {}", kind, quote(*missing.begin()));
                          return items;
                        });
  }
};
using In = const Request&;

void record(In in, const api::Changes& changes) {
  log_changes(changes);
  in.reply(changes);
}

void get_nodes(In in) {
  in.list<api::NodeList>("node",
                         [&registry = in.fleet.registry](const auto& wanted, const auto& add) {
                           for (const auto& [name, member] : registry.members()) {
                             if (wanted(name)) add(registry.status_of(member));
                           }
                         });
}

void get_workloads(In in) {
  in.list<api::WorkloadStatusList>(
      "workload",
      [&model = in.fleet.planner.model(), caller = in.caller](const auto& wanted, const auto& add) {
        for (const auto& [name, placement] : model.workloads) {
          if (wanted(name) && caller.sees(placement.spec.tenant()))
            add(status_of(model, placement));
        }
      });
}

void get_tenants(In in) {
  in.list<api::TenantStatusList>(
      "tenant", [&fleet = in.fleet, caller = in.caller](const auto&, const auto& add) {
        for (const auto& [name, tenant] : fleet.planner.tenants()) {
          if (caller.sees(name)) add(fleet.tenants.status_of(name));
        }
      });
}

void get_configs(In in) {
  in.list<api::ConfigStatusList>("config", [&fleet = in.fleet](const auto&, const auto& add) {
    for (api::ConfigStatus& status : fleet.rollouts.statuses()) add(std::move(status));
  });
}

void get_sources(In in) {
  in.list<api::QuotaSourceStatusList>(
      "quotasource", [&leader = in.leader](const auto&, const auto& add) {
        for (api::QuotaSourceStatus& status : leader.source_statuses()) add(std::move(status));
      });
}

void get_policies(In in) {
  in.list<api::RebalancePolicyList>("rebalancepolicy",
                                    [&fleet = in.fleet](const auto&, const auto& add) {
                                      for (const auto& [name, policy] : fleet.policies())
                                        add(policy.rebalancer.policy());
                                    });
}

void get_grants(In in, const char* kind, const Grants& grants) {
  in.list<api::GrantList>(kind, [&grants](const auto&, const auto& add) {
    const api::GrantList all = grants.list();
    for (const api::Grant& grant : all.items()) add(grant);
  });
}

void watch_workload(In in) {
  const auto names = in.call->request<api::Names>();
  if (names.names_size() != 1) throw bad_input("name one workload to watch");
  in.leader.watchers.add(in.call, in.caller, names.names(0));
  in.leader.steps.step_soon();
}

void erase_named(In in) {
  const auto names = in.call->request<api::Names>();
  record(in, erase(in.fleet, in.caller, names, wall_now()));
  if (names.kind() == "node") in.leader.streams.dismiss_deleted();
  if (names.kind() == "tenant") in.leader.forget_replies();
}

void rebalance_once(In in) {
  const auto request = in.call->request<api::RebalanceRequest>();
  in.reply(in.fleet.rebalance(request.policy(), request.dry_run() ? Run::kDry : Run::kForReal,
                              Moment::now()));
}

enum class Who { kItsOwnCheck, kTenantsToo, kAdministrators };

struct Method {
  std::string_view name;
  Who who;
  void (*handle)(In);
};

constexpr auto kMethods = std::to_array<Method>({
    {"Connect", Who::kItsOwnCheck, [](In in) { in.leader.streams.connect(in.call); }},
    {"Join", Who::kItsOwnCheck,
     [](In in) {
       in.reply(in.leader.enrolment.join(in.call->request<api::JoinRequest>(), Moment::now()));
     }},
    {"Renew", Who::kItsOwnCheck,
     [](In in) {
       in.reply(in.leader.enrolment.renew(in.call->peer(), in.call->request<api::SigningRequest>(),
                                          wall_now()));
     }},
    {"Apply", Who::kTenantsToo, [](In in) { in.leader.apply(in.call); }},
    {"Delete", Who::kTenantsToo, erase_named},
    {"Scale", Who::kTenantsToo,
     [](In in) { record(in, scale(in.fleet, in.caller, in.call->request<api::ScaleRequest>())); }},
    {"GetWorkloads", Who::kTenantsToo, get_workloads},
    {"WatchWorkload", Who::kTenantsToo, watch_workload},
    {"GetTenants", Who::kTenantsToo, get_tenants},
    {"GetNodes", Who::kAdministrators, get_nodes},
    {"GetConfigs", Who::kAdministrators, get_configs},
    {"GetQuotaSources", Who::kAdministrators, get_sources},
    {"GetRebalancePolicies", Who::kAdministrators, get_policies},
    {"GetTokens", Who::kAdministrators, [](In in) { get_grants(in, "token", in.fleet.tokens); }},
    {"GetContexts", Who::kAdministrators,
     [](In in) { get_grants(in, "context", in.fleet.contexts); }},
    {"EditNodes", Who::kAdministrators,
     [](In in) { record(in, edit_nodes(in.fleet, in.call->request<api::NodeEdit>())); }},
    {"CreateToken", Who::kAdministrators,
     [](In in) {
       in.reply(
           in.leader.enrolment.create_token(in.call->request<api::TokenRequest>(), wall_now()));
     }},
    {"CreateContext", Who::kAdministrators,
     [](In in) {
       in.reply(
           in.leader.enrolment.create_context(in.call->request<api::SigningRequest>(), wall_now()));
     }},
    {"Rebalance", Who::kAdministrators, rebalance_once},
});

}  // namespace

void serve(Leader& leader, const CallHandle& call) {
  for (const Method& method : kMethods) {
    if (call->method() != fmt::format("/allot.v1.Hub/{}", method.name)) continue;
    Caller caller{""};
    if (method.who != Who::kItsOwnCheck) caller = leader.enrolment.caller(call->peer(), wall_now());
    if (method.who == Who::kAdministrators) caller.require_administrator();
    method.handle({leader, leader.fleet, call, caller});
    return;
  }
  call->finish_unknown();
}

}  // namespace allot
