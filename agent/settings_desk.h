#pragma once

#include "agent/layers.h"
#include "agent/outer/source.h"
#include "agent/survey.h"

namespace allot {

// Holds the settings in force, and takes a change only if it is well formed and fits the machine.
class SettingsDesk {
 public:
  // Refuses files and flags that do not fit, unless they did when the agent last ran.
  // `on_change` runs after each change, and when one of the problems below comes or goes.
  SettingsDesk(EventLoop& loop, const Arguments& arguments, const std::string& state_dir,
               Survey& survey, Ledger& ledger, Worker& disk, Action on_change);

  const Settings& settings() const { return settings_; }
  // Whether the files and flags differ from those that the agent last ran with.
  bool is_untried() const { return untried_; }
  bool is_eviction_due() const { return layers_.evict_at && *layers_.evict_at <= wall_now(); }
  // Once the work fits, the deadline has served.
  void end_eviction();
  // Stores the settings that the agent started with, and begins to follow the outer agent.
  void start();

  // Reads the files again. `try_out` may refuse them too. If refused, the last good ones stay.
  void reload(const std::function<void(const Settings&)>& try_out);
  // The same for the hub's, but a refusal is thrown.
  void take_from_hub(const Assignments& settings,
                     const std::function<void(const Settings&)>& try_out);
  Assignments own_assignments() const { return layers_.own(); }
  // `saved` runs when the change is on disk.
  void set(const api::SetRequest& request, Done saved);
  void unset(Done saved);
  // Lapses leases, and tries again an outer figure that did not fit.
  void tick();

  const std::optional<std::string>& reload_problem() const { return reload_problem_; }
  const std::optional<Shortfall>& source_problem() const { return source_problem_; }

 private:
  void check_fit(const Layers& next, const Layers& than);
  void review_deadline(Layers& next);
  void adopt(Layers next, Done saved = nullptr);
  void drop_retired();
  void follow_source();
  void hear(const Heard& heard);
  void set_source_problem(const char* reason, const std::string& cause);

  EventLoop& loop_;
  const Arguments& arguments_;
  std::string path_;
  Survey& survey_;
  Ledger& ledger_;
  Worker& disk_;
  Action on_change_;
  Timer deadline_;
  Mailbox mailbox_;

  Layers layers_;
  Settings settings_;
  bool untried_ = true;
  std::optional<std::string> reload_problem_;
  std::uint64_t saves_ = 0;
  std::multimap<std::uint64_t, Done> awaiting_save_;

  std::string followed_;
  std::unique_ptr<OuterSource> source_;
  std::vector<std::unique_ptr<OuterSource>> retired_;
  std::optional<Heard> misfit_;
  std::optional<Shortfall> source_problem_;
  WallTime problem_since_;
};

}  // namespace allot
