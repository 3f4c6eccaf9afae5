#include "cluster/rollout/rollouts.h"

#include "cluster/store/records.h"
#include "resources/portion.h"

namespace allot::cluster {
namespace {

const std::string kConfigPrefix = "config/";
const std::string kRolloutPrefix = "rollout/";
constexpr Duration kDefaultSoak = std::chrono::seconds{3};
constexpr std::size_t kWaveGrowth = 4;
// How long an online node may take to acknowledge settings, on top of Timing::silent_after().
constexpr Duration kAcknowledgeTimeout = std::chrono::minutes{1};

// When one rollout covers several configs, the longest soak and the smallest first wave apply.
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

bool is_new(const std::string& condition, const api::StoredNode::Monitor& monitor) {
  return std::ranges::count(monitor.problems(), condition) == 0;
}

bool has_refused(const Member& member, const api::StoredNode::Monitor& monitor) {
  return member.has_settings() && !monitor.passed() && !member.settings_refusal.empty() &&
         is_new(member.settings_refusal, monitor);
}

// Why the node's new settings should halt the rollout, if they should.
std::optional<std::string> halt_reason(const Member& member,
                                       const api::StoredNode::Monitor& monitor) {
  if (has_refused(member, monitor)) return "rejected it: " + member.settings_refusal;
  for (const std::string& condition : member.problems) {
    if (is_new(condition, monitor)) return "turned " + condition;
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
    for (const auto& [id, monitor] : member.record.monitors())
      rollouts_.at(id).reached.insert(name);
    refresh_node(name);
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
      // Editing a config resumes the halted rollout that it was part of, for the sake of the other
      // configs in it. The nodes that were behind on the old version now wait for the new one.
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
  may_have_garbage_ = true;
  if (picks_by_label) {
    for (const auto& [name, member] : registry_.members()) refresh_node(name);
  } else {
    for (const std::string& name : nodes) refresh_node(name);
  }
}

bool Rollouts::resume(const std::string& config) {
  const Id id = configs_.all().at(config).rollout();
  Rollout& rollout = rollouts_.at(id);
  if (!rollout.is_halted()) return false;
  rollout.stored.clear_halted_by();
  rollout.stored.set_wave_size(0);
  stop_monitoring(id, rollout);
  return true;
}

void Rollouts::stop_monitoring(Id id, Rollout& rollout) {
  for (const std::string& name : std::exchange(rollout.reached, {})) {
    if (!registry_.members().contains(name)) continue;
    registry_.edit(name, [&](Member& member) {
      member.record.mutable_monitors()->erase(id);
      if (member.record.monitors().empty()) member.record.clear_layers_before();
    });
  }
  rollout.soaking_since.reset();
  rollout.in_wave = 0;
  changed_rollouts_.insert(id);
  may_have_garbage_ = true;
}

std::optional<api::NodeConfig> Rollouts::last_good(const api::StoredConfig& config) const {
  if (rollouts_.at(config.rollout()).stored.proven()) {
    return config.deleted() ? std::nullopt : std::optional{config.spec()};
  }
  return config.has_last_good() ? std::optional{config.last_good()} : std::nullopt;
}

void Rollouts::initialize_node(const std::string& node) {
  if (!last_good_configs_) {
    last_good_configs_.emplace();
    for (const auto& [name, config] : configs_.all()) {
      api::StoredConfig good;
      *good.mutable_spec() = last_good(config).value_or(api::NodeConfig{});
      if (!good.spec().name().empty()) last_good_configs_->put(std::move(good));
    }
  }
  registry_.edit(node, [&](Member& member) {
    *member.record.mutable_layers() =
        last_good_configs_->layers_for(node, registry_.labels_of(member));
  });
  refresh_node(node);
}

void Rollouts::refresh_node(const std::string& node) {
  if (const auto old = behind_.extract(node)) {
    for (const Id id : old.mapped()) rollouts_.at(id).behind.erase(node);
    may_have_garbage_ = true;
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

// Checks the nodes that a rollout has reached, and then halts it, passes its wave, or waits.
void Rollouts::check_wave(Id id, Rollout& rollout, Instant now) {
  bool waits = false;
  rollout.in_wave = 0;
  for (auto name = rollout.reached.begin(); name != rollout.reached.end();) {
    const auto found = registry_.members().find(*name);
    if (found == registry_.members().end() || !found->second.record.monitors().contains(id)) {
      name = rollout.reached.erase(name);
      may_have_garbage_ = true;
      continue;
    }
    const Member& member = found->second;
    const api::StoredNode::Monitor& monitor = member.record.monitors().at(id);
    auto problem = member.has_settings() ? halt_reason(member, monitor) : std::nullopt;
    const bool is_gone = !monitor.passed() && !member.is_online() &&
                         now - member.absent_since.steady > registry_.timing().silent_after();
    if (is_gone && member.has_settings() && !problem) problem = "fell silent after taking it";
    if (!monitor.passed() && member.is_online() && !member.has_settings() &&
        now - rollout.wave_began_at > registry_.timing().silent_after() + kAcknowledgeTimeout) {
      problem = "does not acknowledge it";
    }
    if (problem) {
      rollout.stored.set_halted_by(fmt::format("{} {}", *name, *problem));
      changed_rollouts_.insert(id);
      return;
    }
    if (is_gone) {
      registry_.edit(*name, [&](Member& skipped) { skipped.record.mutable_monitors()->erase(id); });
      continue;
    }
    if (!monitor.passed()) {
      ++rollout.in_wave;
      waits |= !member.has_settings() || !member.is_online();
    }
    ++name;
  }
  // The nodes that were still waiting after the last wave may since have gone offline, or may no
  // longer be selected.
  if (rollout.in_wave == 0 && !is_anyone_waiting(rollout)) return stop_monitoring(id, rollout);
  if (waits || rollout.in_wave == 0) {
    rollout.soaking_since.reset();
    return;
  }
  if (!rollout.soaking_since) rollout.soaking_since = now;
  if (now - *rollout.soaking_since >= soak_of(rollout.stored)) pass_wave(id, rollout);
}

// Gives each node that rejected the settings its earlier ones back. Otherwise any later bundle
// would make it try the rejected settings again, with no rollout monitoring it.
void Rollouts::revert_rejected(Id id, const Rollout& rollout) {
  for (const std::string& name : rollout.reached) {
    const auto found = registry_.members().find(name);
    if (found == registry_.members().end() || !found->second.record.monitors().contains(id) ||
        !has_refused(found->second, found->second.record.monitors().at(id))) {
      continue;
    }
    registry_.edit(name, [&](Member& member) {
      auto& monitors = *member.record.mutable_monitors();
      *member.record.mutable_layers() =
          merge_layers({}, member.record.layers_before(),
                       [&](const std::string& config) { return configs_.all().contains(config); });
      member.settings_serial.reset();
      for (auto at = monitors.begin(); at != monitors.end();) {
        at = at->second.passed() ? std::next(at) : monitors.erase(at);
      }
    });
    refresh_node(name);
  }
}

bool Rollouts::is_anyone_waiting(const Rollout& rollout) const {
  return std::ranges::any_of(
      rollout.behind, [&](const std::string& name) { return registry_.at(name).is_online(); });
}

void Rollouts::pass_wave(Id id, Rollout& rollout) {
  rollout.stored.set_wave_size(std::max<std::size_t>(rollout.stored.wave_size(), rollout.in_wave));
  if (!is_anyone_waiting(rollout)) return stop_monitoring(id, rollout);
  for (const std::string& name : rollout.reached) {
    if (registry_.at(name).record.monitors().at(id).passed()) continue;
    registry_.edit(
        name, [&](Member& member) { member.record.mutable_monitors()->at(id).set_passed(true); });
  }
  rollout.soaking_since.reset();
  rollout.in_wave = 0;
  changed_rollouts_.insert(id);
}

// Gives a node every change that it lacks and that is not halted, and starts to monitor it.
void Rollouts::update_node(const Member& member, Instant now) {
  const ConfigLayers before = member.record.layers();
  const ConfigLayers after =
      merge_layers(configs_.layers_for(member.name, registry_.labels_of(member)), before,
                   [&](const std::string& config) {
                     return rollouts_.at(configs_.all().at(config).rollout()).is_halted();
                   });
  registry_.edit(member.name, [&](Member& updated) {
    *updated.record.mutable_layers() = after;
    *updated.record.mutable_layers_before() = before;
    updated.settings_serial.reset();
    for (const Id id : behind_.at(updated.name)) {
      Rollout& rollout = rollouts_.at(id);
      if (rollout.is_halted()) continue;
      api::StoredNode::Monitor& monitor = (*updated.record.mutable_monitors())[id] = {};
      monitor.mutable_problems()->Add(updated.problems.begin(), updated.problems.end());
      if (!updated.settings_refusal.empty()) monitor.add_problems(updated.settings_refusal);

      rollout.reached.insert(updated.name);
      rollout.wave_began_at = now;
      ++rollout.in_wave;
      --rollout.slots;
    }
  });
  refresh_node(member.name);
}

bool Rollouts::has_slot(const Member& member) const {
  // A node is in one wave at a time, so that a rejection halts the right rollout.
  const bool is_in_wave = std::ranges::any_of(member.record.monitors(), [&](const auto& monitor) {
    return !monitor.second.passed() && !rollouts_.at(monitor.first).is_halted();
  });
  const std::set<Id>& ids = behind_.at(member.name);
  const auto has_slots = [&](Id id) { return rollouts_.at(id).slots > 0; };
  return !is_in_wave && std::ranges::any_of(ids, has_slots) && std::ranges::all_of(ids, [&](Id id) {
    return has_slots(id) || rollouts_.at(id).is_halted();
  });
}

void Rollouts::start_waves(Instant now) {
  std::set<std::string> candidates;
  for (auto& [id, rollout] : rollouts_) {
    const bool has_slots = !rollout.is_halted() && rollout.in_wave == 0 && !rollout.behind.empty();
    rollout.slots = has_slots ? next_wave_of(rollout.stored, rollout.behind.size()) : 0;
    if (rollout.slots == 0) continue;
    for (const std::string& name : rollout.behind) {
      if (registry_.at(name).is_online()) candidates.insert(name);
    }
  }
  // Healthy nodes go first. A node that already has a problem would not reveal that the change
  // causes it.
  for (const bool takes_unhealthy : {false, true}) {
    for (const std::string& name : candidates) {
      const Member& member = registry_.at(name);
      const bool is_unhealthy = !member.problems.empty() || !member.settings_refusal.empty();
      if (is_unhealthy == takes_unhealthy && has_slot(member)) update_node(member, now);
    }
  }
}

// Erases each deleted config that no node has any more, and each rollout that no config refers to.
void Rollouts::collect_garbage() {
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
  for (auto& [id, rollout] : rollouts_) {
    if (!needed.contains(id)) stop_monitoring(id, rollout);
  }
  std::erase_if(rollouts_, [&](const auto& entry) { return !needed.contains(entry.first); });
}

void Rollouts::advance(Instant now, Writes& writes) {
  for (auto& [id, rollout] : rollouts_) {
    if (!rollout.is_halted() && !rollout.reached.empty()) check_wave(id, rollout, now);
    if (rollout.is_halted()) revert_rejected(id, rollout);
  }
  if (std::exchange(may_have_garbage_, false)) collect_garbage();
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
  if (!changed_configs_.empty() || !changed_rollouts_.empty()) last_good_configs_.reset();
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
