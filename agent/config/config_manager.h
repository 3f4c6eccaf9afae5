#pragma once

#include "agent/config/config_sources.h"
#include "agent/config/files_and_flags.h"
#include "agent/config/outer_source.h"

namespace allot::agent {

// The readings of the machine that new settings are checked against.
struct MachineChecks {
  std::function<Capacity(const Settings&)> read_capacity;
  std::function<void(const Settings&)> check_slice;  // throws if kubelet owns the slice
};

// Whether an agent has run with this state directory, and left its settings there.
bool has_last_good_settings(const api::AgentPaths& paths);

// Holds the settings in force and stores their sources in settings.json. It accepts a change only
// if the change is well formed and fits the machine, which means that it reserves or allocates no
// more than the capacity.
class ConfigManager {
 public:
  // Files that are malformed or do not fit the machine are refused, and the agent starts with the
  // last good ones, as after a reload. It throws if there are none, or if the flags are at fault.
  // Files that the agent last ran with need not fit: it must still start on a machine that has lost
  // memory. `on_change` runs after each change of the settings or of `reload_problem` or
  // `source_problem`.
  ConfigManager(EventLoop& loop, const Arguments& arguments, BackgroundThread& disk,
                MachineChecks machine, Action on_change);

  const Settings& settings() const { return settings_; }
  // Gives the settings to `validate` if the files or flags differ from those that the agent last
  // ran with. If it throws, they are refused as in the constructor.
  void check_first_settings(const std::function<void(const Settings&)>& validate);
  bool is_eviction_due() const {
    return sources_.evict_at && *sources_.evict_at <= loop_.clock().wall_time();
  }
  // Clears the deadline of `allot set --evict-after`. Call this once the workloads fit.
  void end_eviction();
  // Stores the settings that the agent started with, and begins to read allocatableFrom.
  void start();

  // Reads the files again. `validate` gets the resulting settings and may refuse them by throwing.
  // After any refusal the last good settings stay, and `reload_problem` says why.
  void reload(const std::function<void(const Settings&)>& validate);
  // Replaces the settings that come from the hub. It checks them as `reload` does, but throws if
  // they are refused.
  void set_from_hub(const Assignments& settings,
                    const std::function<void(const Settings&)>& validate);
  // Every setting that does not come from the hub.
  Assignments own_assignments() const { return sources_.without_hub(); }
  // These two carry out `allot set` and `allot unset`. The change is in force at once, and `saved`
  // runs when it is on disk or the save has failed.
  void set(const api::SetRequest& request, Done saved);
  void unset(Done saved);
  // Drops expired overrides, and retries a reading of allocatableFrom that did not fit the machine.
  void tick();

  const std::optional<std::string>& reload_problem() const { return reload_problem_; }
  // Why the latest value of allocatableFrom is not in force, if it is not.
  const std::optional<ConditionReason>& source_problem() const { return source_problem_; }

  // Whether allocatableFrom is set, and has not been read yet.
  bool awaits_outer_agent() const {
    return source_problem_ && source_problem_->reason == reasons::kNoReplyYet;
  }

 private:
  void take_first(Assignments local);
  void fall_back(const Error& refusal);
  void refuse(const Error& refusal);
  void check_fit(const ConfigSources& next, const ConfigSources& current);
  void cancel_eviction_if_lowered(ConfigSources& next);
  void commit(ConfigSources next, Done saved = nullptr);
  void destroy_stopped_sources();
  void update_outer_source();
  void handle_reading(const SourceReading& reading);
  void set_source_problem(Reason reason, const std::string& cause);

  EventLoop& loop_;
  const Arguments& arguments_;
  std::string path_;
  MachineChecks machine_;
  BackgroundThread& disk_;
  Action on_change_;
  Timer deadline_timer_;

  ConfigSources sources_;
  Settings settings_;
  std::optional<ConfigSources> last_good_;  // what the agent last ran with; only until `start`
  std::optional<std::string> reload_problem_;
  std::uint64_t saves_ = 0;
  // Callbacks that wait for the disk, by the number of their save.
  std::multimap<std::uint64_t, Done> awaiting_save_;

  // The value of allocatableFrom that `source_` reads.
  std::string source_location_;
  std::unique_ptr<OuterSource> source_;
  // Replaced sources whose thread is still in a read. Destroying one now would block the event
  // loop.
  std::vector<std::unique_ptr<OuterSource>> stopping_sources_;
  // The latest reading, if it did not fit the machine. It may fit later, when capacity has grown.
  std::optional<SourceReading> refused_reading_;
  std::optional<ConditionReason> source_problem_;
  WallTime problem_since_;
};

}  // namespace allot::agent
