#pragma once

#include "agent/config/config_sources.h"
#include "agent/config/files_and_flags.h"
#include "agent/config/outer_source.h"
#include "resources/allocation.h"

namespace allot::agent {

// How new settings are checked against the machine.
struct MachineChecks {
  std::function<Capacity(const Settings&)> read_capacity;
  std::function<void(const Settings&)> check_slice;  // throws if the workload slice is taken
};

// Holds the settings in force, and takes a change only if it is well formed and fits the machine.
class ConfigManager {
 public:
  // Refuses files and flags that do not fit, unless they did when the agent last ran.
  // `on_change` runs after each change, and when one of the problems below comes or goes.
  ConfigManager(EventLoop& loop, const Arguments& arguments, BackgroundThread& disk,
                MachineChecks machine, Action on_change);

  const Settings& settings() const { return settings_; }
  // Whether the files and flags differ from those that the agent last ran with.
  bool is_untried() const { return untried_; }
  bool is_eviction_due() const {
    return sources_.evict_at && *sources_.evict_at <= loop_.clock().wall_time();
  }
  // Once the work fits, the deadline has served.
  void end_eviction();
  // Stores the settings that the agent started with, and begins to follow the outer agent.
  void start();

  // Reads the files again. `try_out` may refuse them too. If refused, the last good ones stay.
  void reload(const std::function<void(const Settings&)>& try_out);
  // The same for the hub's, but a refusal is thrown.
  void take_from_hub(const Assignments& settings,
                     const std::function<void(const Settings&)>& try_out);
  Assignments own_assignments() const { return sources_.own(); }
  // `saved` runs when the change is on disk.
  void set(const api::SetRequest& request, Done saved);
  void unset(Done saved);
  // Lapses leases, and tries again an outer figure that did not fit.
  void tick();

  const std::optional<std::string>& reload_problem() const { return reload_problem_; }
  const std::optional<ConditionReason>& source_problem() const { return source_problem_; }

  // Whether allocatableFrom is set, and has not been read yet.
  bool awaits_outer_agent() const {
    return source_problem_ && source_problem_->reason == reasons::kNotHeardYet;
  }

 private:
  void check_fit(const ConfigSources& next, const ConfigSources& than);
  void review_deadline(ConfigSources& next);
  void adopt(ConfigSources next, Done saved = nullptr);
  void drop_retired();
  void follow_source();
  void hear(const SourceReading& reading);
  void set_source_problem(Reason reason, const std::string& cause);

  EventLoop& loop_;
  const Arguments& arguments_;
  std::string path_;
  MachineChecks machine_;
  BackgroundThread& disk_;
  Action on_change_;
  Timer deadline_;

  ConfigSources sources_;
  Settings settings_;
  bool untried_ = true;
  std::optional<std::string> reload_problem_;
  std::uint64_t saves_ = 0;
  std::multimap<std::uint64_t, Done> awaiting_save_;

  std::string followed_;
  std::unique_ptr<OuterSource> source_;
  std::vector<std::unique_ptr<OuterSource>> retired_;
  std::optional<SourceReading> misfit_;
  std::optional<ConditionReason> source_problem_;
  WallTime problem_since_;
};

}  // namespace allot::agent
