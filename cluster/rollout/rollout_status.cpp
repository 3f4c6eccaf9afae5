// The rollouts as users see them.

#include <fmt/format.h>

#include "cluster/rollout/rollouts.h"

namespace allot::cluster {
namespace {

struct NodeCounts {
  std::uint32_t nodes = 0;
  std::uint32_t updated = 0;
  std::uint32_t offline = 0;
  std::string refusal;

  void add(const Member& member, bool was_given) {
    ++nodes;
    if (!was_given || !member.has_settings()) {
      offline += member.is_online() ? 0 : 1;
    } else if (member.settings_refusal.empty()) {
      ++updated;
    } else {
      refusal = fmt::format("{} rejects its settings: {}", member.name, member.settings_refusal);
    }
  }

  std::string message() const {
    if (nodes == 0) return "it picks no node";
    return offline > 0 ? fmt::format("{} offline, and skipped", offline) : refusal;
  }
};

}  // namespace

std::vector<api::ConfigStatus> Rollouts::statuses() const {
  std::map<std::string, NodeCounts> by_config;
  for (const auto& [name, member] : registry_.members()) {
    if (!behind_.contains(name)) {
      for (const auto& layer : member.record.layers()) by_config[layer.config()].add(member, true);
      continue;
    }
    const ConfigLayers wanted = configs_.layers_for(name, registry_.labels_of(member));
    const auto lacking = differences(member.record.layers(), wanted);
    for (const auto& layer : wanted) {
      by_config[layer.config()].add(member, !lacking.contains(layer.config()));
    }
  }
  std::vector<api::ConfigStatus> statuses;
  for (const auto& [name, config] : configs_.all()) {
    const Rollout& rollout = rollouts_.at(config.rollout());
    const NodeCounts& counts = by_config[name];
    api::ConfigStatus& status = statuses.emplace_back();
    status.set_name(name);
    status.set_nodes(counts.nodes);
    status.set_updated(counts.updated);
    *status.mutable_spec() = config.spec();
    status.set_state(config.deleted() ? "Removing" : rollout.in_wave > 0 ? "Rolling" : "Complete");
    if (!config.deleted()) status.set_message(counts.message());
    if (rollout.is_halted()) {
      status.set_state(kHalted);
      status.set_message(rollout.stored.halted_by());
    } else if (rollout.in_wave == 0 && is_anyone_waiting(rollout)) {
      status.set_state("Rolling");
      status.set_message("it waits for the rollout of another config to the same nodes");
    }
  }
  return statuses;
}

}  // namespace allot::cluster
