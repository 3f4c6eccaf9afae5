#include "cluster/fleet/rollouts.h"

#include "cluster/store/records.h"
#include "resources/portion.h"

namespace allot {
namespace {

const std::string kConfigPrefix = "config/";
const std::string kRolloutPrefix = "rollout/";
constexpr Duration kDefaultSoak = std::chrono::seconds{3};
constexpr std::size_t kWaveGrowth = 4;

// Of several configs, the most careful pace holds.
Duration soak_of(const api::StoredRollout& rollout) {
  Duration longest{};
  for (const auto& pace : rollout.paces()) {
    longest = std::max(longest, pace.soak().empty() ? kDefaultSoak : parse_duration(pace.soak()));
  }
  return longest;
}

std::size_t next_wave_of(const api::StoredRollout& rollout, std::size_t nodes) {
  if (rollout.wave_size() > 0) return rollout.wave_size() * kWaveGrowth;
  Amount least = Amount::unlimited();
  for (const auto& pace : rollout.paces()) {
    const Portion first = Portion::parse("", pace.first_wave().empty() ? "1" : pace.first_wave());
    least = std::min(least, first.of(Amount{static_cast<std::int64_t>(nodes)}));
  }
  return std::max<std::size_t>(least.count(), 1);
}

// What the node holds against the settings that it has.
std::optional<std::string> complaint(const Member& member, const api::StoredNode::Watch& watch) {
  if (!member.settings_refusal.empty()) return "rejected it: " + member.settings_refusal;
  for (const std::string& trouble : member.troubles) {
    if (std::ranges::count(watch.troubles(), trouble) == 0) return "turned " + trouble;
  }
  return std::nullopt;
}

}  // namespace

void Rollouts::load(const Records& records) {
  for_each_record<api::StoredConfig>(records, kConfigPrefix, [&](const std::string&, auto config) {
    configs_.put(std::move(config));
  });
  for_each_record<api::StoredRollout>(records, kRolloutPrefix,
                                      [&](const std::string& id, auto stored) {
                                        rollouts_[std::stoull(id)] = {std::move(stored)};
                                      });
  for (const auto& [name, member] : registry_.members()) {
    for (const auto& [id, watch] : member.record.watches()) rollouts_.at(id).reached.insert(name);
    reconsider(name);
  }
}

void Rollouts::change(const std::vector<api::NodeConfig>& edited,
                      const std::vector<std::string>& deleted) {
  if (edited.empty() && deleted.empty()) return;
  const Id id = rollouts_.empty() ? 1 : rollouts_.rbegin()->first + 1;
  std::set<std::string> paces;
  std::set<std::string> nodes;
  bool picks_by_label = false;
  const auto store = [&](api::NodeConfig spec, bool is_deleted) {
    const auto old = configs_.all().find(spec.name());
    const bool is_new = old == configs_.all().end();
    for (const api::NodeConfig* one :
         {&std::as_const(spec), is_new ? &spec : &old->second.spec()}) {
      picks_by_label |= one->node_names().empty();
      nodes.insert(one->node_names().begin(), one->node_names().end());
    }
    if (!is_new) {
      // What was halted along with it starts again with it, and its earlier nodes follow the new
      // one.
      resume(spec.name());
      nodes.insert(rollouts_.at(old->second.rollout()).behind.begin(),
                   rollouts_.at(old->second.rollout()).behind.end());
    }
    if (paces.insert(spec.rollout().SerializeAsString()).second) {
      *rollouts_[id].stored.add_paces() = spec.rollout();
    }
    changed_configs_.insert(spec.name());
    api::StoredConfig stored;
    *stored.mutable_spec() = std::move(spec);
    stored.set_rollout(id);
    stored.set_deleted(is_deleted);
    configs_.put(std::move(stored));
  };
  for (const api::NodeConfig& spec : edited) store(spec, false);
  for (const std::string& name : deleted) store(*configs_.find(name), true);
  changed_rollouts_.insert(id);
  is_untidy_ = true;
  if (picks_by_label) {
    for (const auto& [name, member] : registry_.members()) reconsider(name);
  } else {
    for (const std::string& name : nodes) reconsider(name);
  }
}

bool Rollouts::resume(const std::string& config) {
  const Id id = configs_.all().at(config).rollout();
  Rollout& rollout = rollouts_.at(id);
  if (rollout.stored.halted_by().empty()) return false;
  rollout.stored.clear_halted_by();
  rollout.stored.set_wave_size(0);
  stop_watching(id, rollout);
  return true;
}

void Rollouts::stop_watching(Id id, Rollout& rollout) {
  for (const std::string& name : std::exchange(rollout.reached, {})) {
    if (!registry_.members().contains(name)) continue;
    registry_.edit(name, [&](Member& member) { member.record.mutable_watches()->erase(id); });
  }
  rollout.soaking_since.reset();
  rollout.in_wave = 0;
  changed_rollouts_.insert(id);
}

void Rollouts::reconsider(const std::string& node) {
  if (const auto old = behind_.extract(node)) {
    for (const Id id : old.mapped()) rollouts_.at(id).behind.erase(node);
    is_untidy_ = true;
  }
  const auto member = registry_.members().find(node);
  if (member == registry_.members().end()) return;
  const ConfigLayers wanted = configs_.layers_for(node, registry_.labels_of(member->second));
  for (const std::string& config : differences(member->second.record.layers(), wanted)) {
    const Id id = configs_.all().at(config).rollout();
    behind_[node].insert(id);
    rollouts_.at(id).behind.insert(node);
  }
}

void Rollouts::judge(Id id, Rollout& rollout, Instant now) {
  bool waits = false;
  rollout.in_wave = 0;
  for (auto name = rollout.reached.begin(); name != rollout.reached.end();) {
    const auto found = registry_.members().find(*name);
    if (found == registry_.members().end() || !found->second.record.watches().contains(id)) {
      name = rollout.reached.erase(name);
      continue;
    }
    const Member& member = found->second;
    const api::StoredNode::Watch& watch = member.record.watches().at(id);
    auto problem = member.has_settings() ? complaint(member, watch) : std::nullopt;
    const bool is_gone = !watch.passed() && !member.is_online() &&
                         now - member.absent_since.steady > registry_.timing().silent_after();
    if (is_gone && member.has_settings() && !problem) problem = "fell silent after taking it";
    if (problem) {
      rollout.stored.set_halted_by(fmt::format("{} {}", *name, *problem));
      changed_rollouts_.insert(id);
      return;
    }
    if (is_gone) {
      registry_.edit(*name, [&](Member& skipped) { skipped.record.mutable_watches()->erase(id); });
      continue;
    }
    if (!watch.passed()) {
      ++rollout.in_wave;
      waits |= !member.has_settings() || !member.is_online();
    }
    ++name;
  }
  if (waits || rollout.in_wave == 0) {
    rollout.soaking_since.reset();
    return;
  }
  if (!rollout.soaking_since) rollout.soaking_since = now;
  if (now - *rollout.soaking_since >= soak_of(rollout.stored)) pass_wave(id, rollout);
}

void Rollouts::pass_wave(Id id, Rollout& rollout) {
  const bool is_last = std::ranges::none_of(
      rollout.behind, [&](const std::string& name) { return registry_.at(name).is_online(); });
  // Those that return later are paced too, unless most have shown that it is safe.
  if (is_last && rollout.reached.size() > rollout.behind.size()) {
    rollout.stored.set_proven(true);
    stop_watching(id, rollout);
    return;
  }
  for (const std::string& name : rollout.reached) {
    if (registry_.at(name).record.watches().at(id).passed()) continue;
    registry_.edit(
        name, [&](Member& member) { member.record.mutable_watches()->at(id).set_passed(true); });
  }
  rollout.stored.set_wave_size(std::max<std::size_t>(rollout.stored.wave_size(), rollout.in_wave));
  rollout.soaking_since.reset();
  rollout.in_wave = 0;
  changed_rollouts_.insert(id);
}

void Rollouts::give(const Member& member) {
  registry_.edit(member.name, [&](Member& given) {
    *given.record.mutable_layers() = configs_.layers_for(given.name, registry_.labels_of(given));
    given.settings_serial.reset();
    for (const Id id : behind_.at(given.name)) {
      Rollout& rollout = rollouts_.at(id);
      if (rollout.stored.proven()) continue;
      api::StoredNode::Watch& watch = (*given.record.mutable_watches())[id] = {};
      watch.mutable_troubles()->Add(given.troubles.begin(), given.troubles.end());
      rollout.reached.insert(given.name);
      ++rollout.in_wave;
      --rollout.places;
    }
  });
  reconsider(member.name);
}

void Rollouts::start_waves() {
  std::set<std::string> candidates;
  for (auto& [id, rollout] : rollouts_) {
    const bool is_open = rollout.stored.halted_by().empty() && rollout.in_wave == 0;
    rollout.places = is_open && !rollout.behind.empty()
                         ? next_wave_of(rollout.stored, rollout.behind.size())
                         : 0;
    if (rollout.places == 0) continue;
    for (const std::string& name : rollout.behind) {
      if (registry_.at(name).is_online()) candidates.insert(name);
    }
  }
  // A node that is already in trouble would not show that it turned so.
  for (const bool is_troubled : {false, true}) {
    for (const std::string& name : candidates) {
      const Member& member = registry_.at(name);
      if (member.troubles.empty() == is_troubled) continue;
      const bool has_place = std::ranges::all_of(behind_.at(name), [&](Id id) {
        return rollouts_.at(id).stored.proven() || rollouts_.at(id).places > 0;
      });
      if (has_place) give(member);
    }
  }
}

// A deleted config goes once no node has it, and a rollout once no config is of it.
void Rollouts::tidy() {
  std::set<Id> needed;
  std::vector<std::string> gone;
  for (const auto& [name, config] : configs_.all()) {
    const Rollout& rollout = rollouts_.at(config.rollout());
    if (config.deleted() && rollout.behind.empty()) {
      gone.push_back(name);
    } else {
      needed.insert(config.rollout());
    }
  }
  for (const std::string& name : gone) {
    configs_.erase(name);
    changed_configs_.insert(name);
  }
  for (auto at = rollouts_.begin(); at != rollouts_.end();) {
    if (needed.contains(at->first)) {
      ++at;
    } else {
      stop_watching(at->first, at->second);
      at = rollouts_.erase(at);
    }
  }
}

void Rollouts::advance(Instant now, Writes& writes) {
  for (auto& [id, rollout] : rollouts_) {
    if (rollout.stored.halted_by().empty() && !rollout.reached.empty()) judge(id, rollout, now);
  }
  if (!behind_.empty()) start_waves();
  if (std::exchange(is_untidy_, false)) tidy();
  for (const std::string& name : std::exchange(changed_configs_, {})) {
    auto& bytes = writes[kConfigPrefix + name] = std::nullopt;
    if (configs_.all().contains(name)) bytes = configs_.all().at(name).SerializeAsString();
  }
  for (const Id id : std::exchange(changed_rollouts_, {})) {
    auto& bytes = writes[kRolloutPrefix + std::to_string(id)] = std::nullopt;
    if (rollouts_.contains(id)) bytes = rollouts_.at(id).stored.SerializeAsString();
  }
}

std::vector<api::ConfigStatus> Rollouts::statuses() const {
  struct Tally {
    std::uint32_t nodes = 0;
    std::uint32_t updated = 0;
    std::uint32_t offline = 0;
    std::string refusal;
  };
  std::map<std::string, Tally> tallies;
  for (const auto& [name, member] : registry_.members()) {
    const ConfigLayers wanted = configs_.layers_for(name, registry_.labels_of(member));
    const auto lacking = differences(member.record.layers(), wanted);
    for (const auto& layer : wanted) {
      Tally& tally = tallies[layer.config()];
      ++tally.nodes;
      if (lacking.contains(layer.config()) || !member.has_settings()) {
        tally.offline += member.is_online() ? 0 : 1;
      } else if (member.settings_refusal.empty()) {
        ++tally.updated;
      } else {
        tally.refusal = fmt::format("{} rejected it: {}", name, member.settings_refusal);
      }
    }
  }
  std::vector<api::ConfigStatus> statuses;
  for (const auto& [name, config] : configs_.all()) {
    const Rollout& rollout = rollouts_.at(config.rollout());
    const Tally& tally = tallies[name];
    api::ConfigStatus& status = statuses.emplace_back();
    status.set_name(name);
    status.set_nodes(tally.nodes);
    status.set_updated(tally.updated);
    *status.mutable_spec() = config.spec();
    status.set_state(config.deleted() ? "Removing" : rollout.in_wave > 0 ? "Rolling" : "Complete");
    status.set_message(tally.offline > 0 ? fmt::format("{} offline, and skipped", tally.offline)
                                         : tally.refusal);
    if (!rollout.stored.halted_by().empty()) {
      status.set_state("Halted");
      status.set_message(rollout.stored.halted_by());
    } else if (rollout.in_wave == 0 &&
               std::ranges::any_of(rollout.behind, [&](const std::string& node) {
                 return registry_.at(node).is_online();
               })) {
      status.set_state("Rolling");
      status.set_message("it waits for the rollout of another config to the same nodes");
    }
  }
  return statuses;
}

}  // namespace allot
