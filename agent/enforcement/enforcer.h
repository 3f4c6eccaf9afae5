#pragma once

#include "agent/enforcement/boot_limits.h"
#include "agent/enforcement/plan.h"
#include "agent/enforcement/prerequisites.h"
#include "lib/event/folder_watch.h"
#include "systemd/service_manager.h"

namespace allot::agent {

// Applies a plan through systemd. A stricter value of the administrator's wins over the plan's, and
// a unit that is no longer in the plan gets its earlier values back.
class Enforcer {
 public:
  // It sets the timer `next_pass` whenever another reconcile pass is needed, as when systemd has
  // finished a change or a cgroup's limit file has been written.
  Enforcer(EventLoop& loop, const Host& host, systemd::ServiceManager& systemd,
           PropertyCheckpoint& checkpoint, BackgroundThread& disk, const std::string& state_dir,
           Timer& next_pass);

  // Whether a change that the enforcer started is unfinished.
  bool is_busy() const { return calls_ > 0; }
  // While this is true the units are changing, and must not be inspected.
  bool is_waiting_for_systemd() { return is_busy() || (can_enforce_ && systemd_.is_reloading()); }
  // Returns a reason if systemd is too old, or its version is not known yet. In the second case it
  // also asks systemd for the version.
  std::optional<ConditionReason> check_systemd_version();

  // Reads the units that a plan for these settings needs, except the workload slice, which
  // CapacityProvider has just read. Returns whether that slice's limits are being lowered.
  bool inspect_units(const Settings& settings, const Breakdown& breakdown, Amount hugepage_pools);
  // Asks systemd about each inspected unit whose files have changed. Returns whether it did; the
  // plan must then wait for the next pass.
  bool confirm_unit_files();
  // Starts the changes that the plan needs, and the workload slice if it is not running. Returns
  // why the plan is not in force yet. A planned MemoryMax is set even if the administrator's is
  // lower: a limit below usage would kill, so the plan comes down to theirs in steps.
  std::optional<ConditionReason> apply(const EnforcementPlan& plan);
  // What the kernel showed for the plan's properties when the units were inspected.
  SliceLimits read_back(const EnforcementPlan& plan);

  // Lets the next pass repeat a change that did not take effect.
  void allow_retry();
  // Returns MemoryHigh to the administrator's value wherever allot has set it.
  void lift_tripwires();
  // Ends the throttling at once, unless the administrator has a MemoryHigh too. systemd can be busy
  // for many seconds: when it sets MemoryHigh, its write blocks while the kernel reclaims.
  void lift_tripwires_in_kernel();

  // How many times a limit had to be set again because something else had changed it.
  std::uint32_t repairs() const { return repairs_; }
  // What systemd or the disk last refused, until a later attempt succeeds.
  std::optional<std::string> last_error() const { return call_error_ ? call_error_ : save_error_; }

 private:
  std::optional<ConditionReason> apply_unit(const std::string& cgroup, const Limits& targets,
                                            bool start);
  void set_properties(const std::string& cgroup, const Limits& changes, const Done& then);
  void restore(const std::string& cgroup);
  void remove_drop_ins(const std::string& cgroup);
  void save_boot_limits(const SliceLimits& targets);
  // Counts a call as unfinished until the callback that it returns has run.
  Done track(Done then = nullptr);

  cgroups::Machine machine_;
  bool can_enforce_;
  systemd::ServiceManager& systemd_;
  PropertyCheckpoint& checkpoint_;
  BackgroundThread& disk_;
  BootLimits boot_limits_;
  Timer& next_pass_;
  FolderWatch limit_writes_;

  std::optional<int> systemd_version_;
  bool is_asking_version_ = false;
  int calls_ = 0;
  bool has_more_steps_ = false;
  SliceLimits tried_;  // changes that were sent, and are not repeated until a retry
  std::set<std::string> tried_restoring_;
  SliceLimits confirmed_;  // targets that the kernel has been seen to hold
  std::optional<SliceLimits> saved_for_boot_;
  std::optional<std::string> call_error_;
  std::optional<std::string> save_error_;
  std::uint32_t repairs_ = 0;
};

}  // namespace allot::agent
