#include "cluster/fleet/edits.h"

#include "cluster/manifests/checks.h"

namespace allot::cluster {
namespace {

// How long a deleted node's key is remembered: longer than any certificate that it could still
// have.
constexpr Duration kDeletedKeyLifetime = std::chrono::years{1} + std::chrono::days{2};

using Name = const std::string&;

struct Erasable {
  std::function<bool(Name)> exists;
  std::function<void(Name)> erase;
};

void refuse_if_in_use(const Fleet& fleet, const std::set<std::string>& tenants) {
  for (const auto& [name, placement] : fleet.planner.model().workloads) {
    Name tenant = placement.spec.tenant();
    if (!tenants.contains(tenant)) continue;
    throw bad_input("tenant {} still has workloads, such as {}; delete them first", tenant, name);
  }
}

void erase_node(Fleet& fleet, Name name, WallTime now) {
  api::StoredGrant memory;
  memory.set_expires(to_seconds(now + kDeletedKeyLifetime));
  fleet.gone.put(fleet.registry.at(name).record.key_id(), std::move(memory));
  fleet.registry.remove(name);
  fleet.rollouts.refresh_node(name);
}

// Revokes the tenants' credentials, so that they do not work for a later tenant of the same name.
void erase_contexts(Fleet& fleet, const std::set<std::string>& tenants) {
  const api::GrantList contexts = fleet.contexts.list();
  for (const api::Grant& context : contexts.items()) {
    if (tenants.contains(context.tenant())) fleet.contexts.erase(context.name());
  }
}

}  // namespace

void Caller::require_administrator() const {
  if (tenant) throw denied("these credentials are only for the workloads of tenant {}", *tenant);
}

void add_change(api::Changes& changes, std::string_view kind, const std::string& name,
                std::string_view result) {
  api::Changes::Change& change = *changes.add_items();
  change.set_kind(std::string(kind));
  change.set_name(name);
  change.set_result(std::string(result));
}

const Placement& workload_named(const Fleet& fleet, const Caller& caller, const std::string& name) {
  const auto& all = fleet.planner.model().workloads;
  const auto found = all.find(name);
  if (found == all.end() || !caller.sees(found->second.spec.tenant())) {
    throw failure("there is no workload {}; see 'allot get workloads'", quote(name));
  }
  return found->second;
}

api::Changes erase(Fleet& fleet, const Caller& caller, const api::Names& names, WallTime now) {
  std::vector<std::string> configs;
  const auto grants = [](Grants& some) {
    return Erasable{[&](Name name) { return some.all().contains(name); },
                    [&](Name name) { some.erase(name); }};
  };
  const std::map<std::string, Erasable> kinds{
      {"workload",
       {[&](Name name) { return workload_named(fleet, caller, name).name() == name; },
        [&](Name name) { fleet.planner.remove_workload(name); }}},
      {"node",
       {[&](Name name) { return fleet.registry.members().contains(name); },
        [&](Name name) { erase_node(fleet, name, now); }}},
      {"config",
       {[&](Name name) { return fleet.rollouts.configs().find(name) != nullptr; },
        [&](Name name) { configs.push_back(name); }}},
      {"tenant",
       {[&](Name name) { return fleet.tenants.find(name) != nullptr; },
        [&](Name name) { fleet.tenants.erase(name); }}},
      {"quotasource",
       {[&](Name name) { return fleet.sources().contains(name); },
        [&](Name name) { fleet.erase_source(name); }}},
      {"rebalancepolicy",
       {[&](Name name) { return fleet.policies().contains(name); },
        [&](Name name) { fleet.erase_policy(name); }}},
      {"token", grants(fleet.tokens)},
      {"context", grants(fleet.contexts)},
  };
  const std::string& kind = names.kind();
  if (!kinds.contains(kind)) throw bad_input("unknown kind {}", quote(kind));
  if (kind != "workload") caller.require_administrator();
  const std::set<std::string> chosen{names.names().begin(), names.names().end()};
  for (Name name : chosen) {
    if (!kinds.at(kind).exists(name)) throw failure("there is no {} {}", kind, quote(name));
  }
  if (kind == "tenant") {
    refuse_if_in_use(fleet, chosen);
    erase_contexts(fleet, chosen);
  }
  api::Changes changes;
  for (Name name : chosen) {
    kinds.at(kind).erase(name);
    add_change(changes, kind == "config" ? "nodeconfig" : kind, name, "deleted");
  }
  fleet.rollouts.change({}, configs);
  return changes;
}

api::Changes edit_nodes(Fleet& fleet, const api::NodeEdit& edit) {
  const std::string& action = edit.action();
  const std::map<std::string, const char*> results{{"cordon", "cordoned"},
                                                   {"uncordon", "uncordoned"},
                                                   {"drain", "draining"},
                                                   {"label", "labelled"}};
  if (!results.contains(action)) throw bad_input("unknown action {}", quote(action));
  std::map<std::string, api::Labels> labels;
  for (Name name : edit.names()) {
    api::Labels& own = labels[name] = fleet.registry.labels_of(fleet.registry.at(name));
    for (const auto& [label, value] : edit.labels()) own[label] = value;
    for (Name label : edit.removed_labels()) own.erase(label);
    check_labels(own);
  }
  api::Changes changes;
  for (const auto& entry : labels) {
    fleet.registry.edit(entry.first, [&](Member& member) {
      api::StoredNode& record = member.record;
      if (action == "label") {
        *record.mutable_labels() = {entry.second.begin(), entry.second.end()};
        return;
      }
      record.set_cordoned(action != "uncordon");
      if (action != "cordon") record.set_draining(action == "drain");
    });
    fleet.rollouts.refresh_node(entry.first);
    add_change(changes, "node", entry.first, results.at(action));
  }
  return changes;
}

}  // namespace allot::cluster
