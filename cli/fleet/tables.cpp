#include "cli/fleet/tables.h"

#include <fmt/format.h>

#include "api/json.h"
#include "cli/output.h"
#include "lib/errors/error.h"

namespace allot::cli {
namespace {

constexpr int kMostGroupsShown = 6;

template <typename List, typename Row>
std::string table(const List& list, const char* plural, std::vector<std::string> head,
                  const Row& row) {
  if (list.items().empty()) return fmt::format("No {}.\n", plural);
  Table rows;
  rows.add(std::move(head));
  for (const auto& item : list.items()) rows.add(row(item));
  return rows.text();
}

std::string used_of_total(const api::Quantities& part, const api::Quantities& whole,
                          const std::string& resource) {
  const auto text = [&](const api::Quantities& amounts) {
    return amounts.contains(resource) ? rounded(resource, amounts.at(resource)) : "0";
  };
  return whole.contains(resource) ? fmt::format("{}/{}", text(part), text(whole)) : "-";
}

using Row = std::vector<std::string>;

std::string previews_text(const api::Changes& changes) {
  Table table;
  table.add({"NODE", "ALLOCATABLE", "BEFORE", "AFTER", ""});
  for (const auto& node : changes.nodes()) {
    const auto in = [](const api::Quantities& amounts, const std::string& resource) {
      return amounts.contains(resource) ? amounts.at(resource) : "-";
    };
    api::Quantities resources = node.before();
    resources.insert(node.after().begin(), node.after().end());
    std::string name = node.name();
    std::string problem = node.problem();
    for (const auto& [resource, quantity] : api::sorted(resources)) {
      const bool changes_here =
          !node.after().empty() && in(node.before(), resource) != in(node.after(), resource);
      if (!changes_here && resource != kCpu && resource != kMemory) continue;

      table.add({std::exchange(name, ""), resource, rounded_or_dash(node.before(), resource),
                 rounded_or_dash(node.after(), resource), std::exchange(problem, "")});
    }
    if (!name.empty()) table.add({name, "", "", "", problem});
  }
  return "\n" + table.text();
}

}  // namespace

std::string pairs_text(const api::Quantities& pairs) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : api::sorted(pairs))
    parts.push_back(fmt::format("{}={}", key, value));
  return fmt::format("{}", fmt::join(parts, ","));
}

std::string amounts_text(const api::Quantities& amounts) {
  api::Quantities shown;
  for (const auto& [resource, quantity] : amounts) {
    if (quantity != "0" || !is_hugepages(resource)) shown[resource] = rounded(resource, quantity);
  }
  return pairs_text(shown);
}

std::string state_of(const api::NodeStatus& node) {
  std::string state = api::is_ready(node) ? "Ready" : "NotReady";
  if (node.unschedulable()) state += ",SchedulingDisabled";
  for (const std::string& condition : api::problem_conditions(node)) state += "," + condition;
  return state;
}

std::string groups_text(const api::WorkloadStatus& workload) {
  std::vector<std::string> parts;
  for (const auto& group : workload.groups()) {
    if (parts.size() == kMostGroupsShown) {
      return fmt::format("{} and {} more", fmt::join(parts, ","),
                         workload.groups_size() - kMostGroupsShown);
    }
    parts.push_back(fmt::format("{}={}", group.name(), group.replicas()));
  }
  return fmt::format("{}", fmt::join(parts, ","));
}

std::string table_of(const api::NodeList& list) {
  return table(list, "nodes", {"NAME", "STATUS", "CPU REQUESTED", "MEMORY REQUESTED", "LABELS"},
               [](const auto& node) {
                 return Row{node.name(), state_of(node),
                            used_of_total(node.requested(), node.allocatable(), kCpu),
                            used_of_total(node.requested(), node.allocatable(), kMemory),
                            pairs_text(node.labels())};
               });
}

std::string table_of(const api::ConfigStatusList& list) {
  return table(list, "configs", {"NAME", "STATE", "UPDATED", "MESSAGE"}, [](const auto& config) {
    return Row{config.name(), config.state(),
               fmt::format("{}/{}", config.updated(), config.nodes()), config.message()};
  });
}

std::string table_of(const api::WorkloadStatusList& list) {
  return table(list, "workloads",
               {"NAME", "READY", "PENDING", "STATE", "TENANT", "GROUPS", "MESSAGE"},
               [](const auto& one) {
                 return Row{one.name(),
                            fmt::format("{}/{}", one.ready(), one.replicas()),
                            std::to_string(one.pending()),
                            one.state(),
                            one.spec().tenant(),
                            groups_text(one),
                            one.message().empty() ? one.reason() : one.message()};
               });
}

std::string table_of(const api::TenantStatusList& list) {
  return table(list, "tenants", {"NAME", "USED OF QUOTA", "SOURCE"}, [](const auto& tenant) {
    api::Quantities shares;
    for (const auto& [resource, hard] : tenant.hard())
      shares[resource] = used_of_total(tenant.used(), tenant.hard(), resource);
    return Row{tenant.name(), shares.empty() ? "no quota" : pairs_text(shares), tenant.source()};
  });
}

std::string table_of(const api::QuotaSourceStatusList& list) {
  return table(
      list, "quota sources", {"NAME", "STATE", "FAILING SINCE", "MESSAGE"}, [](const auto& source) {
        return Row{source.name(), source.state(), source.failing_since(), source.message()};
      });
}

std::string table_of(const api::RebalancePolicyList& list) {
  return table(
      list, "rebalance policies", {"NAME", "INTERVAL", "PROFILES"}, [](const auto& policy) {
        return Row{policy.name(), policy.interval().empty() ? "on request" : policy.interval(),
                   std::to_string(policy.profiles_size())};
      });
}

std::string table_of(const api::GrantList& list) {
  return table(list, "credentials of that kind", {"NAME", "EXPIRES", "FOR"}, [](const auto& grant) {
    return Row{grant.name(), grant.expires(),
               grant.tenant().empty() ? pairs_text(grant.labels()) : "tenant " + grant.tenant()};
  });
}

void print_changes(const Arguments& arguments, const api::Changes& changes) {
  if (output_format(arguments) == "json") {
    fmt::print("{}", api::to_json(changes));
    return;
  }
  for (const auto& change : changes.items()) {
    fmt::print("{}/{} {}{}{}{}\n", change.kind(), change.name(), change.result(),
               change.note().empty() ? "" : "; ", change.note(),
               arguments.has("dry-run") ? " (dry run)" : "");
  }
  if (!changes.nodes().empty()) fmt::print("{}", previews_text(changes));
}

}  // namespace allot::cli
