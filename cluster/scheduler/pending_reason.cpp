#include <fmt/format.h>

#include "cluster/scheduler/scaling.h"

namespace allot::cluster {
namespace {

std::string explain_no_nodes(const Layout& layout) {
  const Rules& rules = layout.rules;
  if (layout.model.node_ids().empty()) return "there are no nodes; join some";
  const bool picked = std::ranges::any_of(layout.model.node_ids(), [&](const auto& entry) {
    return api::matches(rules.selector, layout.model.node(entry.second).labels);
  });
  if (picked) {
    return fmt::format("no node has the label {}; see 'allot label', or change distribution.by",
                       rules.by());
  }
  std::vector<std::string> pairs;
  for (const auto& [name, value] : rules.selector)
    pairs.push_back(fmt::format("{}={}", name, value));
  return fmt::format("no node matches the nodeSelector {}; see 'allot label', or change it",
                     fmt::join(pairs, ","));
}

// Counts the nodes by the first reason that each cannot take a replica, like kube-scheduler's "0/5
// nodes are available" message.
class ReasonCounts {
 public:
  explicit ReasonCounts(const Layout& layout) : layout_(layout), rules_(layout.rules) {}

  void add_group(GroupId group) {
    const Template& replica = layout_.template_in(group);
    const char* rule = rule_against(group);
    for (const NodeId node : layout_.grouping().nodes_in(group)) {
      if (const char* cause = cause_on(node, replica)) {
        ++causes_[cause];
      } else if (!count_short(node, replica)) {
        ++causes_[rule];
      }
    }
  }

  std::string text() const {
    std::vector<std::string> parts;
    for (const auto& [resource, lack] : lacks_) {
      parts.push_back(fmt::format("{} short of {} ({} wanted, at most {} free)", lack.nodes,
                                  resource, format_rounded(resource, lack.wanted),
                                  format_rounded(resource, lack.most_free)));
    }
    for (const auto& [cause, nodes] : causes_) parts.push_back(fmt::format("{} {}", nodes, cause));
    const std::size_t nodes = layout_.grouping().nodes.size();
    return fmt::format("no room on {} node{}: {}{}", nodes, nodes == 1 ? "" : "s",
                       fmt::join(parts, ", "),
                       lacks_.empty() ? "" : "; request less, free room or add nodes");
  }

 private:
  struct Lack {
    Count nodes = 0;
    Amount wanted;
    Amount most_free;
  };

  const char* rule_against(GroupId group) const {
    const Count bound = layout_.planned_in(group);
    if (rules_.weight_of(layout_.grouping().names[group]) == 0) return "in a group with no weight";
    if (bound >= rules_.max_per_group) {
      return rules_.division == Division::kReplicate ? "in a group that has its count"
                                                     : "in a group at maxPerGroup";
    }
    if (bound == 0 && layout_.groups_in_use() >= rules_.max_groups) {
      return rules_.division == Division::kSingle ? "outside the single group" : "past maxGroups";
    }
    return rules_.min_per_group > 1 ? "in a group that would be below minPerGroup"
                                    : "with room, past the limit of replicas in one workload";
  }

  const char* cause_on(NodeId id, const Template& replica) const {
    const Node& node = layout_.model.node(id);
    const auto missing = replica.traits & ~layout_.model.traits(id);
    const auto binding = layout_.placement.bindings.find(id);
    const bool is_bound = binding != layout_.placement.bindings.end();
    if (!node.online) return "not ready";
    if (node.cordoned) return "cordoned";
    if (closed_reason({}, node.pressures, replica.requests)) return "under pressure";
    if ((missing & kSchedulable) != 0) return "with an allocatable of zero";
    if ((missing & kRunsCommands) != 0) return "only reporting, and so running no command";
    if (!node.can_run(replica)) return "without that user in replicaUsers";
    if (!is_bound && (missing & kHasSlot) != 0) return "at the limit of workloads on a node";
    if (is_bound && binding->second.backoff_until != WallTime{}) {
      return "that lately refused or evicted a replica";
    }
    return is_bound && binding->second.planned >= rules_.max_per_node ? "at maxPerNode" : nullptr;
  }

  bool count_short(NodeId node, const Template& replica) {
    auto need = replica.needs.begin();
    for (const auto& [resource, wanted] : replica.requests) {
      const Amount free{layout_.model.free(need++->column, node)};
      if (free >= wanted) continue;
      Lack& lack = lacks_[resource];
      lack = {lack.nodes + 1, wanted, std::max(lack.most_free, free)};
      return true;
    }
    return false;
  }

  const Layout& layout_;
  const Rules& rules_;
  std::map<std::string_view, Count> causes_;
  std::map<std::string_view, Lack> lacks_;
};

}  // namespace

std::string explain_pending(const Layout& layout) {
  if (layout.grouping().names.empty()) return explain_no_nodes(layout);
  ReasonCounts counts{layout};
  for (GroupId group = 0; group < layout.grouping().names.size(); ++group) counts.add_group(group);
  return counts.text();
}

}  // namespace allot::cluster
