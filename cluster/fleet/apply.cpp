#include "agent/config/breakdown_inputs.h"
#include "agent/config/hub_settings.h"
#include "api/json.h"
#include "cluster/fleet/edits.h"
#include "cluster/manifests/fleet_checks.h"
#include "lib/text/strings.h"

namespace allot::cluster {
namespace {

constexpr std::size_t kMostSources = 16;
constexpr std::size_t kMostPolicies = 16;
constexpr std::size_t kLongestProblem = 400;

api::Changes::Preview preview(const Member& member, const ConfigLayers& layers) {
  api::Changes::Preview preview;
  preview.set_name(member.name);
  *preview.mutable_before() = member.record.allocatable();
  try {
    api::Basis basis;
    if (!basis.ParseFromString(member.basis) || basis.capacity().empty()) {
      throw failure("it has not reported since the hub started");
    }
    agent::Assignments settings;
    for (const auto& layer : layers) {
      std::ranges::move(agent::from_texts(layer.settings()), std::back_inserter(settings));
    }
    const Breakdown breakdown = agent::preview_breakdown(basis, std::move(settings));
    if (!breakdown.excess_settings.empty())
      throw failure("it would reject this: {}", breakdown.excess_settings[0].message);
    const Resources after = breakdown.allocatable();
    *preview.mutable_after() = api::to_quantities(after);
    for (const auto& [resource, requested] : member.requested) {
      if (requested <= amount_of(after, resource, requested)) continue;
      throw failure("it would be overcommitted: {} of {} is requested",
                    format_rounded(resource, requested), resource);
    }
  } catch (const Error& error) {
    preview.set_problem(printable(error.what(), kLongestProblem));
  }
  return preview;
}

// One `allot apply`. It validates and stages every document before it changes anything.
class ApplyTransaction {
 public:
  ApplyTransaction(Fleet& fleet, const Caller& caller) : fleet_(fleet), caller_(caller) {}

  api::Changes run(std::vector<Document>& documents, ApplyOptions options) {
    for (const Document& document : documents) {
      if (const auto* tenant = std::get_if<api::TenantSpec>(&document.spec)) {
        new_tenants_[document.name].configure(fleet_.tenants.effective(*tenant));
      }
    }
    for (Document& document : documents) {
      if (!std::holds_alternative<api::WorkloadSpec>(document.spec))
        caller_.require_administrator();
      std::visit([&](auto& spec) { stage(document, spec); }, document.spec);
    }
    check_counts();
    if (caller_.tenant) check_tenant_limits(fleet_.planner.model(), *caller_.tenant, workloads_);
    check_fleet_limits(fleet_.planner.model(), workloads_);
    if (!configs_.empty()) check_configs(options.dry_run);
    if (options.dry_run) return std::move(changes_);

    for (const auto& tenant : tenants_) fleet_.tenants.put(tenant);
    for (const auto& workload : workloads_) fleet_.planner.set_workload(workload);
    for (const auto& source : sources_) fleet_.put_source(source);
    for (const auto& policy : policies_) fleet_.put_policy(policy);
    fleet_.rollouts.change(configs_, {});
    for (api::Changes::Change& change : *changes_.mutable_items()) {
      if (options.resume && change.kind() == "nodeconfig" &&
          fleet_.rollouts.resume(change.name())) {
        change.set_result("resumed");
      }
    }
    return std::move(changes_);
  }

 private:
  // Reports whether the document is created, configured or unchanged. Unless it is unchanged, adds
  // it to `edited` with the next generation.
  template <typename Message>
  void note(const Document& document, Message spec, const Message* old,
            std::vector<Message>& edited) {
    spec.set_generation(old == nullptr ? 0 : old->generation());
    const bool same = old != nullptr && api::canonical_bytes(*old) == api::canonical_bytes(spec);
    add_change(changes_, lower_case(document.kind), document.name,
               same             ? "unchanged"
               : old == nullptr ? "created"
                                : "configured");
    if (old == nullptr) ++created_[document.kind];
    spec.set_generation(spec.generation() + 1);
    if (!same) edited.push_back(std::move(spec));
  }

  void stage(const Document& document, const api::NodeConfig& spec) {
    note(document, spec, fleet_.rollouts.configs().find(spec.name()), configs_);
  }
  void stage(const Document& document, const api::TenantSpec& spec) {
    note(document, spec, fleet_.tenants.find(spec.name()), tenants_);
    if (fleet_.tenants.find(spec.name()) == nullptr) return;
    const std::string source = fleet_.tenants.status_of(spec.name()).source();
    if (source.empty()) return;
    changes_.mutable_items()->rbegin()->set_note("its quota follows the QuotaSource " + source);
  }
  void stage(const Document& document, const api::QuotaSource& spec) {
    const auto old = fleet_.sources().find(spec.name());
    note(document, spec, old == fleet_.sources().end() ? nullptr : &old->second, sources_);
  }
  void stage(const Document& document, const api::RebalancePolicy& spec) {
    const auto old = fleet_.policies().find(spec.name());
    note(document, spec,
         old == fleet_.policies().end() ? nullptr : &old->second.rebalancer.policy(), policies_);
  }
  static void stage(const Document& document, const api::NodeSpec& /*spec*/) {
    throw document.refusal("kind", "a Node is only for 'allot plan'; real ones use 'allot join'");
  }

  void stage(const Document& document, api::WorkloadSpec& spec) {
    if (caller_.tenant && spec.tenant().empty()) spec.set_tenant(*caller_.tenant);
    if (!caller_.sees(spec.tenant()))
      throw denied("these credentials are only for tenant {}", *caller_.tenant);
    if (caller_.tenant && !spec.user().empty()) {
      throw document.refusal("user", "only an administrator may choose one");
    }
    const auto& all = fleet_.planner.model().workloads;
    const api::WorkloadSpec* old = all.contains(spec.name()) ? &all.at(spec.name()).spec : nullptr;
    if (old != nullptr && !caller_.sees(old->tenant())) {
      throw denied("the name {} is taken outside tenant {}; choose another", spec.name(),
                   *caller_.tenant);
    }
    if (old != nullptr && old->tenant() != spec.tenant()) {
      throw document.refusal(
          "tenant",
          fmt::format("is {} and cannot change; delete the workload first", quote(old->tenant())));
    }
    // As in kubectl, a document without a count leaves it to `allot scale`.
    spec.set_replicas(replicas_of(old == nullptr || spec.has_replicas() ? spec : *old));
    note(document, with_tenant_defaults(document, tenant_named(spec.tenant())), old, workloads_);
  }

  const Tenant* tenant_named(const std::string& name) const {
    for (const auto* known : {&new_tenants_, &fleet_.planner.tenants()}) {
      if (known->contains(name)) return &known->at(name);
    }
    return nullptr;
  }

  void check_counts() {
    for (const auto& [kind, present, most] :
         {std::tuple{"Tenant", fleet_.planner.tenants().size(), kMostTenants},
          std::tuple{"QuotaSource", fleet_.sources().size(), kMostSources},
          std::tuple{"RebalancePolicy", fleet_.policies().size(), kMostPolicies}}) {
      if (present + created_[kind] > most)
        throw bad_input("the limit is {} of kind {}", most, kind);
    }
  }

  void check_configs(bool with_preview) {
    Configs next = fleet_.rollouts.configs();
    for (const api::NodeConfig& spec : configs_) {
      api::StoredConfig stored;
      *stored.mutable_spec() = spec;
      next.put(std::move(stored));
    }
    next.check_limits();
    if (!with_preview) return;
    for (const auto& [name, member] : fleet_.registry.members()) {
      const ConfigLayers layers = next.layers_for(name, fleet_.registry.labels_of(member));
      if (!differences(member.record.layers(), layers).empty()) {
        *changes_.add_nodes() = preview(member, layers);
      }
    }
  }

  Fleet& fleet_;
  const Caller& caller_;
  api::Changes changes_;
  std::map<std::string, std::size_t> created_;  // by kind
  std::map<std::string, Tenant> new_tenants_;
  std::vector<api::NodeConfig> configs_;
  std::vector<api::WorkloadSpec> workloads_;
  std::vector<api::TenantSpec> tenants_;
  std::vector<api::QuotaSource> sources_;
  std::vector<api::RebalancePolicy> policies_;
};

}  // namespace

api::Changes apply(Fleet& fleet, const Caller& caller, std::vector<Document> documents,
                   ApplyOptions options) {
  return ApplyTransaction{fleet, caller}.run(documents, options);
}

api::Changes scale(Fleet& fleet, const Caller& caller, const api::ScaleRequest& request) {
  api::WorkloadSpec spec = workload_named(fleet, caller, request.name()).spec;
  api::check_replicas(request.replicas());
  api::Changes changes;
  add_change(changes, "workload", spec.name(),
             spec.replicas() == request.replicas() ? "unchanged" : "scaled");
  if (spec.replicas() == request.replicas()) return changes;
  spec.set_replicas(request.replicas());
  spec.set_generation(spec.generation() + 1);
  if (caller.tenant) check_tenant_limits(fleet.planner.model(), *caller.tenant, {spec});
  check_fleet_limits(fleet.planner.model(), {spec});
  fleet.planner.set_workload(spec);
  return changes;
}

}  // namespace allot::cluster
