#include "agent/config/config_manager.h"

#include "agent/state/state_file.h"
#include "lib/log/log.h"

namespace allot::agent {
namespace {

// What was heard from another place no longer applies.
void drop_other_source(ConfigSources& sources) {
  const std::string source = source_label(build_settings(sources.local).allocatable_from);
  if (!sources.outer.empty() && sources.outer[0].source != source) sources.outer.clear();
}

}  // namespace

ConfigManager::ConfigManager(EventLoop& loop, const Arguments& arguments, BackgroundThread& disk,
                             MachineChecks machine, Action on_change)
    : loop_(loop),
      arguments_(arguments),
      path_(api::read_agent_paths(arguments).state_dir + "/settings.json"),
      machine_(std::move(machine)),
      disk_(disk),
      on_change_(std::move(on_change)),
      deadline_(loop, [this] {
        tick();
        on_change_();
      }) {
  const Assignments local = read_files_and_flags(arguments, DefaultFiles::kRead);
  api::StoredSettings stored;
  load_state(path_, stored);
  sources_ = ConfigSources::from_stored(stored);
  untried_ = !have_same_values(std::exchange(sources_.local, local), local);
  drop_other_source(sources_);
  sources_.drop_lapsed(loop_.clock().wall_time());
  if (untried_) check_fit({.local = local}, {});
  settings_ = sources_.build();
}

void ConfigManager::start() { adopt(sources_); }

// Misfits that are there already, because capacity fell, do not block other changes.
void ConfigManager::check_fit(const ConfigSources& next, const ConfigSources& than) {
  const Settings settings = next.build();
  machine_.check_slice(settings);
  const Capacity capacity = machine_.read_capacity(settings);
  const auto known = allocate(than.build().policy, capacity).excess_settings;
  for (const ExcessSetting& excess : allocate(settings.policy, capacity).excess_settings) {
    if (std::ranges::count(known, excess.demand, &ExcessSetting::demand) == 0) {
      throw bad_input("{}", excess.message);
    }
  }
}

// --evict-after was given for the figures of its time, not for lower ones from another layer.
void ConfigManager::review_deadline(ConfigSources& next) {
  if (!next.evict_at) return;
  const Settings settings = next.build();
  const Capacity capacity = machine_.read_capacity(settings);
  const Resources before = allocate(settings_.policy, capacity).allocatable();
  const Resources after = allocate(settings.policy, capacity).allocatable();
  for (const char* name : {kMemory, kPid, kStorage}) {
    if (amount_of(after, name) < amount_of(before, name)) next.evict_at.reset();
  }
}

void ConfigManager::adopt(ConfigSources next, Done saved) {
  settings_ = next.build();
  sources_ = std::move(next);
  const WallTime now = loop_.clock().wall_time();
  if (const auto deadline = sources_.next_deadline(now)) deadline_.fire_in(*deadline - now);

  auto stored = std::make_shared<api::StoredSettings>();
  sources_.store(*stored);
  ++saves_;
  if (saved) awaiting_save_.emplace(saves_, std::move(saved));
  // A save stands for those before it that it replaced.
  save_state(disk_, path_, std::move(stored), [this, save = saves_](const Outcome& error) {
    while (!awaiting_save_.empty() && awaiting_save_.begin()->first <= save) {
      awaiting_save_.extract(awaiting_save_.begin()).mapped()(error);
    }
  });

  follow_source();
  on_change_();
}

void ConfigManager::reload(const std::function<void(const Settings&)>& try_out) {
  try {
    ConfigSources next = sources_;
    next.local = read_files_and_flags(arguments_, DefaultFiles::kRead);
    drop_other_source(next);
    // An override must not hide a figure that would be refused once it is gone.
    check_fit({.local = next.local}, {.local = sources_.local});
    check_fit(next, sources_);
    review_deadline(next);
    try_out(next.build());
    reload_problem_.reset();
    adopt(std::move(next));
    log(Severity::kInfo, "reloaded the settings", {{"ALLOT_EVENT", "Reloaded"}});
  } catch (const Error& error) {
    reload_problem_ = error.what();
    log(Severity::kError, fmt::format("keeping the last good settings: {}", error.what()),
        {{"ALLOT_EVENT", "SettingsRefused"}});
    on_change_();
  }
}

void ConfigManager::take_from_hub(const Assignments& settings,
                                  const std::function<void(const Settings&)>& try_out) {
  const auto source = &Assignment::source;
  if (have_same_values(settings, sources_.hub) &&
      std::ranges::equal(settings, sources_.hub, {}, source, source))
    return;
  ConfigSources next = sources_;
  next.hub = settings;
  // Dropping them only brings back the node's own, which must always be possible.
  if (!settings.empty()) {
    check_fit({next.hub, next.local}, {sources_.hub, sources_.local});
    check_fit(next, sources_);
    try_out(next.build());
  }
  review_deadline(next);
  adopt(std::move(next));
}

void ConfigManager::set(const api::SetRequest& request, Done saved) {
  ConfigSources next = sources_;
  next.set(request, loop_.clock().wall_time());
  check_fit(next, sources_);
  adopt(std::move(next), std::move(saved));
}

void ConfigManager::unset(Done saved) {
  ConfigSources next = sources_;
  next.unset();
  adopt(std::move(next), std::move(saved));
}

void ConfigManager::end_eviction() {
  ConfigSources next = sources_;
  next.evict_at.reset();
  adopt(std::move(next));
}

void ConfigManager::tick() {
  const WallTime now = loop_.clock().wall_time();
  if (ConfigSources next = sources_; next.drop_lapsed(now)) {
    log(Severity::kWarning, "a figure from 'allot set --ttl' was not renewed, and has lapsed",
        {{"ALLOT_EVENT", "Lapsed"}});
    adopt(std::move(next));
  } else if (const auto deadline = sources_.next_deadline(now)) {
    deadline_.fire_in(*deadline - now);  // The wall clock may have been set.
  }
  if (const auto reading = misfit_) hear(*reading);
  drop_retired();
}

void ConfigManager::drop_retired() {
  std::erase_if(retired_, [](const auto& source) { return source->stop(); });
}

void ConfigManager::follow_source() {
  if (settings_.allocatable_from == followed_) return;
  followed_ = settings_.allocatable_from;
  if (source_) retired_.push_back(std::move(source_));
  drop_retired();
  misfit_.reset();
  source_problem_.reset();
  if (followed_.empty()) return;
  source_problem_ = {reasons::kNotHeardYet, "waiting for " + source_label(followed_)};
  source_ = open_source(loop_, followed_, [this](const Outcome& error, const Resources& figure) {
    hear({error, figure});
  });
}

void ConfigManager::hear(const SourceReading& reading) {
  misfit_.reset();
  if (reading.error) {
    set_source_problem(
        reading.error->kind() == ErrorKind::kBadInput ? reasons::kRefused : reasons::kUnreachable,
        reading.error->what());
    return;
  }
  ConfigSources next = sources_;
  next.outer = as_allocatable(reading.figure, source_label(followed_));
  if (have_same_values(next.outer, sources_.outer) && !source_problem_) return;
  try {
    check_fit({.local = next.local, .outer = next.outer},
              {.local = next.local, .outer = sources_.outer});
    review_deadline(next);
  } catch (const Error& error) {
    misfit_ = reading;
    set_source_problem(reasons::kRefused, error.what());
    return;
  }
  source_problem_.reset();
  adopt(std::move(next));
}

void ConfigManager::set_source_problem(Reason reason, const std::string& cause) {
  const bool fresh = !source_problem_ || source_problem_->reason != reason;
  if (fresh) problem_since_ = loop_.clock().wall_time();
  const std::string message = fmt::format(
      "since {}: {}; {}", format_time(problem_since_), cause,
      sources_.outer.empty() ? "there is no figure from it yet" : "the last good figure stays");
  if (!fresh && source_problem_->message == message) return;
  source_problem_ = {reason, message};
  if (fresh)
    log(Severity::kWarning, message, {{"ALLOT_EVENT", fmt::format("Source{}", reason.name)}});
  on_change_();
}

}  // namespace allot::agent
