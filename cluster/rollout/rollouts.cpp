#include "cluster/rollout/rollouts.h"

#include "cluster/store/records.h"
#include "resources/portion.h"

namespace allot::cluster {
namespace {

const std::string kConfigPrefix = "config/";
const std::string kRolloutPrefix = "rollout/";
constexpr Duration kDefaultSoak = std::chrono::seconds{3};
constexpr std::size_t kWaveGrowth = 4;
// Beyond the time that shows a node to be silent.
constexpr Duration kPatienceForAnswer = std::chrono::minutes{1};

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

bool is_new(const std::string& trouble, const api::StoredNode::Watch& watch) {
  return std::ranges::count(watch.troubles(), trouble) == 0;
}

bool has_refused(const Member& member, const api::StoredNode::Watch& watch) {
  return member.has_settings() && !watch.passed() && !member.settings_refusal.empty() &&
         is_new(member.settings_refusal, watch);
}

// What the node holds against the settings that it has.
std::optional<std::string> complaint(const Member& member, const api::StoredNode::Watch& watch) {
  if (has_refused(member, watch)) return "rejected it: " + member.settings_refusal;
  for (const std::string& trouble : member.troubles) {
    if (is_new(trouble, watch)) return "turned " + trouble;
  }
  return std::nullopt;
}

}  // namespace

void Rollouts::load(const Records& records, Instant now) {
  for_each_record<api::StoredConfig>(records, kConfigPrefix, [&](const std::string&, auto config) {
    configs_.put(std::move(config));
  });
  for_each_record<api::StoredRollout>(
      records, kRolloutPrefix, [&](const std::string& id, auto stored) {
        rollouts_[std::stoull(id)] = {.stored = std::move(stored), .wave_began_at = now};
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
    const bool is_first = old == configs_.all().end();
    for (const api::NodeConfig* one :
         {&std::as_const(spec), is_first ? &spec : &old->second.spec()}) {
      picks_by_label |= one->node_names().empty();
      nodes.insert(one->node_names().begin(), one->node_names().end());
    }
    if (!is_first) {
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
    if (const auto good = is_first ? std::nullopt : last_good(old->second))
      *stored.mutable_last_good() = *good;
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
  if (!rollout.is_halted()) return false;
  rollout.stored.clear_halted_by();
  rollout.stored.set_wave_size(0);
  stop_watching(id, rollout);
  return true;
}

void Rollouts::stop_watching(Id id, Rollout& rollout) {
  for (const std::string& name : std::exchange(rollout.reached, {})) {
    if (!registry_.members().contains(name)) continue;
    registry_.edit(name, [&](Member& member) {
      member.record.mutable_watches()->erase(id);
      if (member.record.watches().empty()) member.record.clear_layers_before();
    });
  }
  rollout.soaking_since.reset();
  rollout.in_wave = 0;
  changed_rollouts_.insert(id);
  is_untidy_ = true;
}

std::optional<api::NodeConfig> Rollouts::last_good(const api::StoredConfig& config) const {
  if (rollouts_.at(config.rollout()).stored.proven()) {
    return config.deleted() ? std::nullopt : std::optional{config.spec()};
  }
  return config.has_last_good() ? std::optional{config.last_good()} : std::nullopt;
}

void Rollouts::welcome(const std::string& node) {
  if (!for_newcomers_) {
    for_newcomers_.emplace();
    for (const auto& [name, config] : configs_.all()) {
      api::StoredConfig good;
      *good.mutable_spec() = last_good(config).value_or(api::NodeConfig{});
      if (!good.spec().name().empty()) for_newcomers_->put(std::move(good));
    }
  }
  registry_.edit(node, [&](Member& member) {
    *member.record.mutable_layers() = for_newcomers_->layers_for(node, registry_.labels_of(member));
  });
  reconsider(node);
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
      is_untidy_ = true;
      continue;
    }
    const Member& member = found->second;
    const api::StoredNode::Watch& watch = member.record.watches().at(id);
    auto problem = member.has_settings() ? complaint(member, watch) : std::nullopt;
    const bool is_gone = !watch.passed() && !member.is_online() &&
                         now - member.absent_since.steady > registry_.timing().silent_after();
    if (is_gone && member.has_settings() && !problem) problem = "fell silent after taking it";
    if (!watch.passed() && member.is_online() && !member.has_settings() &&
        now - rollout.wave_began_at > registry_.timing().silent_after() + kPatienceForAnswer) {
      problem = "does not acknowledge it";
    }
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
  // Those that the last wave left waiting may since have gone, or ceased to be picked.
  if (rollout.in_wave == 0 && !is_anyone_waiting(rollout)) return stop_watching(id, rollout);
  if (waits || rollout.in_wave == 0) {
    rollout.soaking_since.reset();
    return;
  }
  if (!rollout.soaking_since) rollout.soaking_since = now;
  if (now - *rollout.soaking_since >= soak_of(rollout.stored)) pass_wave(id, rollout);
}

// Or else any later bundle would have the node try those settings again, unwatched.
void Rollouts::take_back(Id id, const Rollout& rollout) {
  for (const std::string& name : rollout.reached) {
    const auto found = registry_.members().find(name);
    if (found == registry_.members().end() || !found->second.record.watches().contains(id) ||
        !has_refused(found->second, found->second.record.watches().at(id))) {
      continue;
    }
    registry_.edit(name, [&](Member& refuser) {
      auto& watches = *refuser.record.mutable_watches();
      *refuser.record.mutable_layers() =
          mix({}, refuser.record.layers_before(),
              [&](const std::string& config) { return configs_.all().contains(config); });
      refuser.settings_serial.reset();
      for (auto at = watches.begin(); at != watches.end();) {
        at = at->second.passed() ? std::next(at) : watches.erase(at);
      }
    });
    reconsider(name);
  }
}

bool Rollouts::is_anyone_waiting(const Rollout& rollout) const {
  return std::ranges::any_of(
      rollout.behind, [&](const std::string& name) { return registry_.at(name).is_online(); });
}

void Rollouts::pass_wave(Id id, Rollout& rollout) {
  rollout.stored.set_wave_size(std::max<std::size_t>(rollout.stored.wave_size(), rollout.in_wave));
  if (!is_anyone_waiting(rollout)) return stop_watching(id, rollout);
  for (const std::string& name : rollout.reached) {
    if (registry_.at(name).record.watches().at(id).passed()) continue;
    registry_.edit(
        name, [&](Member& member) { member.record.mutable_watches()->at(id).set_passed(true); });
  }
  rollout.soaking_since.reset();
  rollout.in_wave = 0;
  changed_rollouts_.insert(id);
}

void Rollouts::give(const Member& member, Instant now) {
  const ConfigLayers before = member.record.layers();
  const ConfigLayers after =
      mix(configs_.layers_for(member.name, registry_.labels_of(member)), before,
          [&](const std::string& config) {
            return rollouts_.at(configs_.all().at(config).rollout()).is_halted();
          });
  registry_.edit(member.name, [&](Member& given) {
    *given.record.mutable_layers() = after;
    *given.record.mutable_layers_before() = before;
    given.settings_serial.reset();
    for (const Id id : behind_.at(given.name)) {
      Rollout& rollout = rollouts_.at(id);
      if (rollout.is_halted()) continue;
      api::StoredNode::Watch& watch = (*given.record.mutable_watches())[id] = {};
      watch.mutable_troubles()->Add(given.troubles.begin(), given.troubles.end());
      if (!given.settings_refusal.empty()) watch.add_troubles(given.settings_refusal);

      rollout.reached.insert(given.name);
      rollout.wave_began_at = now;
      ++rollout.in_wave;
      --rollout.places;
    }
  });
  reconsider(member.name);
}

bool Rollouts::has_place(const Member& member) const {
  // A refusal must be of one wave, so that it halts the right rollout.
  const bool is_in_wave = std::ranges::any_of(member.record.watches(), [&](const auto& watch) {
    return !watch.second.passed() && !rollouts_.at(watch.first).is_halted();
  });
  const std::set<Id>& ids = behind_.at(member.name);
  const auto is_open = [&](Id id) { return rollouts_.at(id).places > 0; };
  return !is_in_wave && std::ranges::any_of(ids, is_open) && std::ranges::all_of(ids, [&](Id id) {
    return is_open(id) || rollouts_.at(id).is_halted();
  });
}

void Rollouts::start_waves(Instant now) {
  std::set<std::string> candidates;
  for (auto& [id, rollout] : rollouts_) {
    const bool is_open = !rollout.is_halted() && rollout.in_wave == 0 && !rollout.behind.empty();
    rollout.places = is_open ? next_wave_of(rollout.stored, rollout.behind.size()) : 0;
    if (rollout.places == 0) continue;
    for (const std::string& name : rollout.behind) {
      if (registry_.at(name).is_online()) candidates.insert(name);
    }
  }
  // A node that is already in trouble would not show that it turned so.
  for (const bool takes_troubled : {false, true}) {
    for (const std::string& name : candidates) {
      const Member& member = registry_.at(name);
      const bool is_troubled = !member.troubles.empty() || !member.settings_refusal.empty();
      if (is_troubled == takes_troubled && has_place(member)) give(member, now);
    }
  }
}

// A deleted config goes once no node has it, and a rollout once no config is of it.
void Rollouts::tidy() {
  std::set<Id> needed;
  std::vector<std::string> gone;
  for (const auto& [name, config] : configs_.all()) {
    const Rollout& rollout = rollouts_.at(config.rollout());
    if (config.deleted() && rollout.behind.empty() && rollout.reached.empty()) {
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
    if (!rollout.is_halted() && !rollout.reached.empty()) judge(id, rollout, now);
    if (rollout.is_halted()) take_back(id, rollout);
  }
  if (std::exchange(is_untidy_, false)) tidy();
  if (!behind_.empty()) start_waves(now);
  for (auto& [id, rollout] : rollouts_) {
    const bool is_untried = rollout.stored.wave_size() == 0 && !rollout.behind.empty();
    if (rollout.stored.proven() || rollout.is_halted() || rollout.in_wave > 0 || is_untried ||
        is_anyone_waiting(rollout)) {
      continue;
    }
    rollout.stored.set_proven(true);
    changed_rollouts_.insert(id);
  }
  if (!changed_configs_.empty() || !changed_rollouts_.empty()) for_newcomers_.reset();
  for (const std::string& name : std::exchange(changed_configs_, {})) {
    auto& bytes = writes[kConfigPrefix + name] = std::nullopt;
    if (configs_.all().contains(name)) bytes = configs_.all().at(name).SerializeAsString();
  }
  for (const Id id : std::exchange(changed_rollouts_, {})) {
    auto& bytes = writes[kRolloutPrefix + std::to_string(id)] = std::nullopt;
    if (rollouts_.contains(id)) bytes = rollouts_.at(id).stored.SerializeAsString();
  }
}

}  // namespace allot::cluster
