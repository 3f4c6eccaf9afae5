#include "cli/fleet/descriptions.h"

#include <fmt/format.h>

#include "cli/fleet/tables.h"
#include "cli/output.h"

namespace allot::cli {
namespace {

// Formats "Label: value" lines. Labels with an empty value are left out.
std::string labelled_lines(const std::vector<std::pair<const char*, std::string>>& pairs) {
  Table table;
  for (const auto& [label, value] : pairs) {
    if (!value.empty()) table.add({fmt::format("{}:", label), value});
  }
  return table.text();
}

template <typename Items, typename Row>
std::string section(const char* title, std::vector<std::string> head, const Items& items,
                    const Row& row) {
  if (items.empty()) return "";
  Table table;
  const auto add = [&](std::vector<std::string> cells) {
    cells[0].insert(0, "  ");
    table.add(std::move(cells));
  };
  add(std::move(head));
  for (const auto& item : items) add(row(item));
  return fmt::format("{}:\n{}", title, table.text());
}

template <typename Texts>
std::string comma_separated(const Texts& texts) {
  return fmt::format("{}", fmt::join(texts, ","));
}

using Row = std::vector<std::string>;

}  // namespace

std::string description_of(const api::NodeStatus& node) {
  const api::BundleStatus& bundle = node.bundle();
  return labelled_lines({{"Name", node.name()},
                         {"Status", state_of(node) + (node.draining() ? ",Draining" : "")},
                         {"Labels", pairs_text(node.labels())},
                         {"Configs", comma_separated(bundle.configs())},
                         {"Bundle", bundle.hash().empty()
                                        ? ""
                                        : fmt::format("{} ({}), {}", bundle.serial(), bundle.hash(),
                                                      bundle.current() ? "current" : "behind")}}) +
         section("Conditions", {"TYPE", "STATUS", "SINCE", "REASON", "MESSAGE"}, node.conditions(),
                 [](const auto& one) {
                   return Row{one.type(), one.status(), one.last_transition_time(), one.reason(),
                              one.message()};
                 }) +
         section("Resources", {"RESOURCE", "CAPACITY", "ALLOCATABLE", "REQUESTED"},
                 api::sorted(node.allocatable()),
                 [&](const auto& one) {
                   return Row{one.first, rounded_or_dash(node.capacity(), one.first),
                              rounded_or_dash(node.allocatable(), one.first),
                              rounded_or_dash(node.requested(), one.first)};
                 }) +
         section("Workloads", {"NAME", "REPLICAS", "PRIORITY", "REQUESTS"}, node.workloads(),
                 [](const auto& one) {
                   return Row{one.name(), std::to_string(one.replicas()),
                              std::to_string(one.priority()), amounts_text(one.requests())};
                 });
}

std::string description_of(const api::ConfigStatus& config) {
  const api::NodeConfig& spec = config.spec();
  return labelled_lines(
             {{"Name", config.name()},
              {"Generation", std::to_string(spec.generation())},
              {"Selector", pairs_text(spec.node_selector())},
              {"Node names", comma_separated(spec.node_names())},
              {"Order", std::to_string(spec.order())},
              {"State", config.state()},
              {"Updated", fmt::format("{} of {} nodes", config.updated(), config.nodes())},
              {"Message", config.message()},
              {"Remedy", config.state() == "Halted"
                             ? "apply a corrected config, or the same with --resume"
                             : ""}}) +
         section("Settings", {"KEY", "VALUE"}, spec.settings(), [](const auto& one) {
           return Row{one.key() + (one.item().empty() ? "" : "." + one.item()),
                      one.has_text() ? one.text() : "(removed)"};
         });
}

std::string description_of(const api::WorkloadStatus& workload) {
  const api::WorkloadSpec& spec = workload.spec();
  const api::Distribution& distribution = spec.distribution();
  const auto row = [](const api::WorkloadStatus::Decision& one) {
    const auto& running = one.running();
    return Row{one.node(),
               std::to_string(one.replicas()),
               one.hash(),
               std::to_string(running.ready()),
               std::to_string(running.generation()),
               running.hash(),
               running.message()};
  };
  const Row head{"NODE",      "PLANNED", "PLANNED HASH", "READY", "RUNS GENERATION",
                 "RUNS HASH", "MESSAGE"};
  return labelled_lines(
             {{"Name", workload.name()},
              {"Tenant", spec.tenant()},
              {"Command", spec.command().empty()
                              ? "none; it only books room"
                              : fmt::format("{:?}", fmt::join(spec.command(), " "))},
              {"Requests", amounts_text(spec.requests())},
              {"Limits", amounts_text(spec.limits())},
              {"Priority", std::to_string(spec.priority())},
              {"Selector", pairs_text(spec.node_selector())},
              {"Distribution",
               fmt::format("{}, by {}",
                           distribution.policy().empty() ? "even" : distribution.policy(),
                           distribution.by().empty() ? "node" : distribution.by())},
              {"Generation", fmt::format("{}; planned {} ({})", spec.generation(),
                                         workload.generation(), workload.hash())},
              {"Replicas", fmt::format("{} asked, {} ready, {} pending", workload.replicas(),
                                       workload.ready(), workload.pending())},
              {"State", workload.state()},
              {"Reason", workload.reason()},
              {"Message", workload.message()}}) +
         (distribution.by().empty()
              ? ""
              : section("Groups", {"NAME", "REPLICAS"}, workload.groups(),
                        [](const auto& one) {
                          return Row{one.name(), std::to_string(one.replicas())};
                        })) +
         section("Nodes", head, workload.decisions(), row) +
         section("Leaving", head, workload.leaving(), row);
}

std::string description_of(const api::TenantStatus& tenant) {
  const api::LimitRange& range = tenant.spec().limit_range();
  return labelled_lines({{"Name", tenant.name()},
                         {"Source", tenant.source()},
                         {"Max priority", std::to_string(tenant.spec().max_priority())},
                         {"Default request", amounts_text(range.default_())},
                         {"Min request", amounts_text(range.min())},
                         {"Max request", amounts_text(range.max())}}) +
         section("Quota", {"RESOURCE", "USED", "HARD", "AS GIVEN"},
                 api::sorted(tenant.spec().hard()), [&](const auto& one) {
                   return Row{one.first, rounded_or_dash(tenant.used(), one.first),
                              rounded_or_dash(tenant.hard(), one.first), one.second};
                 });
}

std::string description_of(const api::QuotaSourceStatus& source) {
  return labelled_lines({{"Name", source.name()},
                         {"URL", fmt::format("{:?}", source.spec().url())},
                         {"Interval", source.spec().interval()},
                         {"Memory unit", source.spec().memory_unit()},
                         {"State", source.state()},
                         {"Failing since", source.failing_since()},
                         {"Message", source.message()}});
}

std::string description_of(const api::RebalancePolicy& policy) {
  return labelled_lines({{"Name", policy.name()}, {"Interval", policy.interval()}}) +
         section("Profiles",
                 {"NAME", "PLUGINS", "SELECTOR", "BELOW PRIORITY", "MIN AGE", "MIN REPLICAS"},
                 policy.profiles(), [](const auto& profile) {
                   const auto& evictor = profile.evictor();
                   Row plugins;
                   for (const auto& plugin : profile.plugins()) plugins.push_back(plugin.name());
                   return Row{profile.name(),
                              comma_separated(plugins),
                              pairs_text(evictor.selector()),
                              evictor.has_priority_threshold()
                                  ? std::to_string(evictor.priority_threshold())
                                  : "",
                              evictor.min_age(),
                              std::to_string(evictor.min_replicas())};
                 });
}

std::string description_of(const api::Grant& grant) {
  return labelled_lines({{"Name", grant.name()},
                         {"Expires", grant.expires()},
                         {"Tenant", grant.tenant()},
                         {"Labels", pairs_text(grant.labels())}});
}

}  // namespace allot::cli
