#include "agent/config/config_manager.h"

#include "agent/state/state_file.h"
#include "lib/files/files.h"
#include "lib/log/log.h"

namespace allot::agent {
namespace {

// Forgets the values read from allocatableFrom if that setting now names another file or URL.
void drop_stale_outer_values(ConfigSources& sources) {
  const std::string source = source_label(build_settings(sources.local).allocatable_from);
  if (!sources.outer.empty() && sources.outer[0].source != source) sources.outer.clear();
}

std::string settings_path(const api::AgentPaths& paths) {
  return paths.state_dir + "/settings.json";
}

}  // namespace

bool has_last_good_settings(const api::AgentPaths& paths) {
  return path_exists(settings_path(paths));
}

ConfigManager::ConfigManager(EventLoop& loop, const Arguments& arguments, BackgroundThread& disk,
                             MachineChecks machine, Action on_change)
    : loop_(loop),
      arguments_(arguments),
      path_(settings_path(api::read_agent_paths(arguments))),
      machine_(std::move(machine)),
      disk_(disk),
      on_change_(std::move(on_change)),
      deadline_timer_(loop, [this] {
        tick();
        on_change_();
      }) {
  api::StoredSettings stored;
  load_state(path_, stored);
  if (stored.format_version() > 0) last_good_ = ConfigSources::from_stored(stored);
  const Outcome error =
      outcome_of([&] { take_first(read_files_and_flags(arguments, DefaultFiles::kRead)); });
  if (error) fall_back(*error);
}

void ConfigManager::take_first(Assignments local) {
  sources_ = last_good_.value_or(ConfigSources{});
  const Assignments before = std::exchange(sources_.local, std::move(local));
  drop_stale_outer_values(sources_);
  sources_.drop_expired(loop_.clock().wall_time());
  if (!have_same_values(before, sources_.local)) check_fit({.local = sources_.local}, {});
  settings_ = sources_.build();
}

// The stored settings end with the flags of that time. Flags that differ now are added after them.
void ConfigManager::fall_back(const Error& refusal) {
  if (!last_good_ || reload_problem_) throw Error{refusal};
  Assignments local = last_good_->local;
  const Assignments flags = read_flags(arguments_);
  const auto ending = local.end() - std::min(std::ssize(local), std::ssize(flags));
  if (!have_same_values({ending, local.end()}, flags))
    local.insert(local.end(), flags.begin(), flags.end());
  take_first(std::move(local));
  refuse(refusal);
}

void ConfigManager::check_first_settings(const std::function<void(const Settings&)>& validate) {
  const auto check = [&] {
    if (!have_same_values(sources_.local, last_good_.value_or(ConfigSources{}).local))
      validate(settings_);
  };
  if (const Outcome error = outcome_of(check)) {
    fall_back(*error);
    check();
  }
}

void ConfigManager::refuse(const Error& refusal) {
  reload_problem_ = refusal.what();
  log(Severity::kError, fmt::format("keeping the last good settings: {}", refusal.what()),
      {{"ALLOT_EVENT", "SettingsRefused"}});
  on_change_();
}

void ConfigManager::start() {
  last_good_.reset();
  commit(sources_);
}

// Throws if `next` asks for more than the machine has. An excess that `current` has too is allowed:
// it means that capacity has fallen, and that must not block unrelated changes.
void ConfigManager::check_fit(const ConfigSources& next, const ConfigSources& current) {
  const Settings settings = next.build();
  machine_.check_slice(settings);
  const Capacity capacity = machine_.read_capacity(settings);
  const auto known = divide_capacity(current.build().policy, capacity).excess_settings;
  for (const ExcessSetting& excess : divide_capacity(settings.policy, capacity).excess_settings) {
    if (std::ranges::count(known, excess.demand, &ExcessSetting::demand) == 0) {
      throw bad_input("{}", excess.message);
    }
  }
}

// `allot set --evict-after` permits eviction down to the allocatable that was in force then. If a
// file, the hub or the outer agent lowers allocatable further, the permission is cancelled.
void ConfigManager::cancel_eviction_if_lowered(ConfigSources& next) {
  if (!next.evict_at) return;
  const Settings settings = next.build();
  const Capacity capacity = machine_.read_capacity(settings);
  const Resources before = divide_capacity(settings_.policy, capacity).allocatable();
  const Resources after = divide_capacity(settings.policy, capacity).allocatable();
  for (const char* name : {kMemory, kPid, kStorage}) {
    if (amount_of(after, name) < amount_of(before, name)) next.evict_at.reset();
  }
}

void ConfigManager::commit(ConfigSources next, Done saved) {
  settings_ = next.build();
  sources_ = std::move(next);
  const WallTime now = loop_.clock().wall_time();
  if (const auto deadline = sources_.next_deadline(now)) deadline_timer_.fire_in(*deadline - now);

  auto stored = std::make_shared<api::StoredSettings>();
  sources_.store(*stored);
  ++saves_;
  if (saved) awaiting_save_.emplace(saves_, std::move(saved));
  // A save may replace earlier ones that are still queued, so it also completes their callbacks.
  save_state(disk_, path_, std::move(stored), [this, save = saves_](const Outcome& error) {
    while (!awaiting_save_.empty() && awaiting_save_.begin()->first <= save) {
      awaiting_save_.extract(awaiting_save_.begin()).mapped()(error);
    }
  });

  update_outer_source();
  on_change_();
}

void ConfigManager::reload(const std::function<void(const Settings&)>& validate) {
  try {
    ConfigSources next = sources_;
    next.local = read_files_and_flags(arguments_, DefaultFiles::kRead);
    drop_stale_outer_values(next);
    // The files are also checked alone, so that an override cannot hide a value that would be
    // refused once the override is gone.
    check_fit({.local = next.local}, {.local = sources_.local});
    check_fit(next, sources_);
    cancel_eviction_if_lowered(next);
    validate(next.build());
    reload_problem_.reset();
    commit(std::move(next));
    log(Severity::kInfo, "reloaded the settings", {{"ALLOT_EVENT", "Reloaded"}});
  } catch (const Error& error) {
    refuse(error);
  }
}

void ConfigManager::set_from_hub(const Assignments& settings,
                                 const std::function<void(const Settings&)>& validate) {
  const auto source = &Assignment::source;
  if (have_same_values(settings, sources_.hub) &&
      std::ranges::equal(settings, sources_.hub, {}, source, source))
    return;
  ConfigSources next = sources_;
  next.hub = settings;
  // Removing the hub's settings only restores the node's own, so that is never refused.
  if (!settings.empty()) {
    check_fit({next.hub, next.local}, {sources_.hub, sources_.local});
    check_fit(next, sources_);
    validate(next.build());
  }
  cancel_eviction_if_lowered(next);
  commit(std::move(next));
}

void ConfigManager::set(const api::SetRequest& request, Done saved) {
  ConfigSources next = sources_;
  next.set(request, loop_.clock().wall_time());
  check_fit(next, sources_);
  commit(std::move(next), std::move(saved));
}

void ConfigManager::unset(Done saved) {
  commit({sources_.hub, sources_.local, sources_.outer}, std::move(saved));
}

void ConfigManager::end_eviction() {
  ConfigSources next = sources_;
  next.evict_at.reset();
  commit(std::move(next));
}

void ConfigManager::tick() {
  const WallTime now = loop_.clock().wall_time();
  if (ConfigSources next = sources_; next.drop_expired(now)) {
    log(Severity::kWarning, "a figure from 'allot set --ttl' was not renewed, and has lapsed",
        {{"ALLOT_EVENT", "Lapsed"}});
    commit(std::move(next));
  } else if (const auto deadline = sources_.next_deadline(now)) {
    deadline_timer_.fire_in(*deadline - now);  // in case the wall clock has been changed
  }
  if (const auto reading = refused_reading_) handle_reading(*reading);
  destroy_stopped_sources();
}

void ConfigManager::destroy_stopped_sources() {
  std::erase_if(stopping_sources_, [](const auto& source) { return source->stop(); });
}

void ConfigManager::update_outer_source() {
  if (settings_.allocatable_from == source_location_) return;
  source_location_ = settings_.allocatable_from;
  if (source_) stopping_sources_.push_back(std::move(source_));
  destroy_stopped_sources();
  refused_reading_.reset();
  source_problem_.reset();
  if (source_location_.empty()) return;
  source_problem_ = {reasons::kNoReplyYet, "waiting for " + source_label(source_location_)};
  const auto open = source_location_.starts_with('/') ? watch_file : poll_mesos;
  source_ = open(loop_, source_location_, std::bind_front(&ConfigManager::handle_reading, this));
}

void ConfigManager::handle_reading(const SourceReading& reading) {
  refused_reading_.reset();
  if (reading.error) {
    set_source_problem(
        reading.error->kind() == ErrorKind::kBadInput ? reasons::kRefused : reasons::kUnreachable,
        reading.error->what());
    return;
  }
  ConfigSources next = sources_;
  next.outer = as_allocatable(reading.allocatable, source_label(source_location_));
  if (have_same_values(next.outer, sources_.outer) && !source_problem_) return;
  try {
    check_fit({.local = next.local, .outer = next.outer},
              {.local = next.local, .outer = sources_.outer});
    cancel_eviction_if_lowered(next);
  } catch (const Error& error) {
    refused_reading_ = reading;
    set_source_problem(reasons::kRefused, error.what());
    return;
  }
  source_problem_.reset();
  commit(std::move(next));
}

void ConfigManager::set_source_problem(Reason reason, const std::string& cause) {
  const bool is_new = !source_problem_ || source_problem_->reason != reason;
  if (is_new) problem_since_ = loop_.clock().wall_time();
  const std::string message = fmt::format(
      "since {}: {}; {}", format_time(problem_since_), cause,
      sources_.outer.empty() ? "there is no figure from it yet" : "the last good figure stays");
  if (!is_new && source_problem_->message == message) return;
  source_problem_ = {reason, message};
  if (is_new)
    log(Severity::kWarning, message, {{"ALLOT_EVENT", fmt::format("Source{}", reason.name)}});
  on_change_();
}

}  // namespace allot::agent
