#include "agent/settings_desk.h"

#include "agent/state_file.h"
#include "api/state.pb.h"
#include "systemd/journal.h"

namespace allot {
namespace {

// What was heard from another place no longer applies.
void drop_other_source(Layers& layers) {
  const std::string source = source_label(build_settings(layers.local).allocatable_from);
  if (!layers.outer.empty() && layers.outer[0].source != source) layers.outer.clear();
}

}  // namespace

SettingsDesk::SettingsDesk(EventLoop& loop, const Arguments& arguments,
                           const std::string& state_dir, Survey& survey, Ledger& ledger,
                           Worker& disk, Action on_change)
    : loop_(loop),
      arguments_(arguments),
      path_(state_dir + "/settings.json"),
      survey_(survey),
      ledger_(ledger),
      disk_(disk),
      on_change_(std::move(on_change)),
      deadline_(loop,
                [this] {
                  tick();
                  on_change_();
                }),
      mailbox_(loop) {
  const Assignments local = read_files_and_flags(arguments, DefaultFiles::kRead);
  api::StoredSettings stored;
  load_state(path_, stored);
  layers_ = Layers::from_stored(stored);
  untried_ = !say_the_same(std::exchange(layers_.local, local), local);
  drop_other_source(layers_);
  layers_.drop_lapsed(wall_now());
  if (untried_) check_fit({.local = local}, {});
  settings_ = layers_.build();
}

void SettingsDesk::start() { adopt(layers_); }

// Misfits that are there already, because capacity fell, do not block other changes.
void SettingsDesk::check_fit(const Layers& next, const Layers& than) {
  const Settings settings = next.build();
  survey_.check_slice(settings, monotonic_now());
  const Capacity capacity = survey_.capacity(settings, ledger_, monotonic_now());
  const auto known = allocate(than.build().policy, capacity).misfits;
  for (const Misfit& misfit : allocate(settings.policy, capacity).misfits) {
    if (std::ranges::count(known, misfit.demand, &Misfit::demand) == 0) {
      throw bad_input("{}", misfit.message);
    }
  }
}

// --evict-after was given for the figures of its time, not for lower ones from another layer.
void SettingsDesk::review_deadline(Layers& next) {
  if (!next.evict_at) return;
  const Settings settings = next.build();
  const Capacity capacity = survey_.capacity(settings, ledger_, monotonic_now());
  const Resources before = allocate(settings_.policy, capacity).allocatable();
  const Resources after = allocate(settings.policy, capacity).allocatable();
  for (const char* name : {kMemory, kPid, kStorage}) {
    if (amount_of(after, name) < amount_of(before, name)) next.evict_at.reset();
  }
}

void SettingsDesk::adopt(Layers next, Done saved) {
  settings_ = next.build();
  layers_ = std::move(next);
  const WallTime now = wall_now();
  if (const auto deadline = layers_.next_deadline(now)) deadline_.fire_in(*deadline - now);

  auto stored = std::make_shared<api::StoredSettings>();
  layers_.store(*stored);
  ++saves_;
  if (saved) awaiting_save_.emplace(saves_, std::move(saved));
  // A save stands for those before it that it replaced.
  const auto conclude = mailbox_.guard([this, save = saves_](const Outcome& error) {
    while (!awaiting_save_.empty() && awaiting_save_.begin()->first <= save) {
      awaiting_save_.extract(awaiting_save_.begin()).mapped()(error);
    }
  });
  save_state(disk_, path_, std::move(stored), [&loop = loop_, conclude](const Outcome& error) {
    loop.post([conclude, error] { conclude(error); });
  });
  follow_source();
  on_change_();
}

void SettingsDesk::reload(const std::function<void(const Settings&)>& try_out) {
  try {
    Layers next = layers_;
    next.local = read_files_and_flags(arguments_, DefaultFiles::kRead);
    drop_other_source(next);
    // An override must not hide a figure that would be refused once it is gone.
    check_fit({.local = next.local}, {.local = layers_.local});
    check_fit(next, layers_);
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

void SettingsDesk::take_from_hub(const Assignments& settings,
                                 const std::function<void(const Settings&)>& try_out) {
  const auto source = &Assignment::source;
  if (say_the_same(settings, layers_.hub) &&
      std::ranges::equal(settings, layers_.hub, {}, source, source))
    return;
  Layers next = layers_;
  next.hub = settings;
  // Dropping them only brings back the node's own, which must always be possible.
  if (!settings.empty()) {
    check_fit({next.hub, next.local}, {layers_.hub, layers_.local});
    check_fit(next, layers_);
    try_out(next.build());
  }
  review_deadline(next);
  adopt(std::move(next));
}

void SettingsDesk::set(const api::SetRequest& request, Done saved) {
  Layers next = layers_;
  next.set(request, wall_now());
  check_fit(next, layers_);
  adopt(std::move(next), std::move(saved));
}

void SettingsDesk::unset(Done saved) {
  Layers next = layers_;
  next.unset();
  adopt(std::move(next), std::move(saved));
}

void SettingsDesk::end_eviction() {
  Layers next = layers_;
  next.evict_at.reset();
  adopt(std::move(next));
}

void SettingsDesk::tick() {
  const WallTime now = wall_now();
  if (Layers next = layers_; next.drop_lapsed(now)) {
    log(Severity::kWarning, "a figure from 'allot set --ttl' was not renewed, and has lapsed",
        {{"ALLOT_EVENT", "Lapsed"}});
    adopt(std::move(next));
  } else if (const auto deadline = layers_.next_deadline(now)) {
    deadline_.fire_in(*deadline - now);  // The wall clock may have been set.
  }
  if (const auto heard = misfit_) hear(*heard);
  drop_retired();
}

void SettingsDesk::drop_retired() {
  std::erase_if(retired_, [](const auto& source) { return source->stop(); });
}

void SettingsDesk::follow_source() {
  if (settings_.allocatable_from == followed_) return;
  followed_ = settings_.allocatable_from;
  if (source_) retired_.push_back(std::move(source_));
  drop_retired();
  misfit_.reset();
  source_problem_.reset();
  if (followed_.empty()) return;
  source_problem_ = {kNotHeardYet, "waiting for " + source_label(followed_)};
  source_ = open_source(loop_, followed_, [this](const Heard& heard) { hear(heard); });
}

void SettingsDesk::hear(const Heard& heard) {
  misfit_.reset();
  if (!heard.figure) {
    set_source_problem(heard.reached ? "Refused" : "Unreachable", heard.problem);
    return;
  }
  Layers next = layers_;
  next.outer = as_allocatable(*heard.figure, source_label(followed_));
  if (say_the_same(next.outer, layers_.outer) && !source_problem_) return;
  try {
    check_fit({.local = next.local, .outer = next.outer},
              {.local = next.local, .outer = layers_.outer});
    review_deadline(next);
  } catch (const Error& error) {
    misfit_ = heard;
    set_source_problem("Refused", error.what());
    return;
  }
  source_problem_.reset();
  adopt(std::move(next));
}

void SettingsDesk::set_source_problem(const char* reason, const std::string& cause) {
  const bool fresh = !source_problem_ || source_problem_->reason != reason;
  if (fresh) problem_since_ = wall_now();
  const std::string message = fmt::format(
      "since {}: {}; {}", format_time(problem_since_), cause,
      layers_.outer.empty() ? "there is no figure from it yet" : "the last good figure stays");
  if (!fresh && source_problem_->message == message) return;
  source_problem_ = {reason, message};
  if (fresh) log(Severity::kWarning, message, {{"ALLOT_EVENT", fmt::format("Source{}", reason)}});
  on_change_();
}

}  // namespace allot
