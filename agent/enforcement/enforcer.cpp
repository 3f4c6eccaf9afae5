#include "agent/enforcement/enforcer.h"

#include <sys/inotify.h>

#include "agent/workloads/workload_lister.h"
#include "lib/files/files.h"
#include "lib/log/log.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr int kOldestSystemd = 252;
// Gives PID 1 time for other work between the steps of a shrink, and after a reload.
constexpr Duration kBetweenSteps = 200ms;
// Slows down a fight with something else that keeps rewriting a limit.
constexpr Duration kAfterCgroupWrite = 500ms;
constexpr Duration kAfterNoAnswer = 2s;

std::string unit_name_of(const std::string& cgroup) { return std::string(name_of(cgroup)); }

// The stricter of the planned value and the administrator's, for each property that allot sets or
// has set. So one that is no longer planned goes back to the administrator's value. A planned
// MemoryMax is used as it is, because the plan already approaches the administrator's limit in safe
// steps.
Limits targets_for(const UnitState& unit, const Limits& planned) {
  Limits targets;
  for (const auto& [property, record] : unit.records) {
    const Limit ours = value_or_unset(planned, property);
    if (!record.managed && !planned.contains(property)) continue;
    const bool as_planned = property == Property::kMemoryMax && planned.contains(property);
    targets[property] =
        as_planned ? ours : stricter(property, ours, unit.administrator_limit(property));
  }
  return targets;
}

bool kernel_holds(const UnitState& unit, Property property, const Limit& target) {
  const auto shown = unit.kernel.find(property);
  if (shown != unit.kernel.end()) {
    return equivalent(property, shown->second, as_in_kernel(property, target));
  }
  // The cgroup has no file for a controller that is not enabled, or for swap without accounting.
  return target == unset(property) || property == Property::kMemorySwapMax;
}

// The protections change as workloads and the system's services come and go.
bool follows_usage(Property property) {
  return property == Property::kMemoryMin || property == Property::kMemoryLow;
}

bool all_follow_usage(const Limits& limits) {
  return std::ranges::all_of(limits, follows_usage, &Limits::value_type::first);
}

// systemd marks a unit NeedDaemonReload if it gets a new drop-in that sorts before an older one.
bool needs_daemon_reload(const Limits& runtime, const Limits& changes) {
  for (const auto& [added, limit] : changes) {
    for (const auto& [present, other] : runtime) {
      if (!runtime.contains(added) &&
          std::string_view(property_info(added).name) < property_info(present).name)
        return true;
    }
  }
  return false;
}

Amount unreclaimable(const cgroups::Machine& machine, const std::string& cgroup) {
  const auto use = machine.cgroup(cgroup).memory_use().value_or(cgroups::MemoryUse{});
  const auto pinned = WorkloadLister{machine, cgroup}.scan(Detail::kUsage).pinned_cache;
  return use.usage + use.hugetlb + pinned.value_or(Amount{});
}

std::string describe(const Limits& limits) {
  std::string text;
  for (const auto& [property, limit] : limits) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", property_info(property).name,
                        format_limit(property, limit));
  }
  return text;
}

void log_change(Severity severity, const char* event, const std::string& cgroup,
                const std::string& message) {
  log(severity, message, {{"ALLOT_EVENT", event}, {"ALLOT_UNIT", unit_name_of(cgroup)}});
}

}  // namespace

Enforcer::Enforcer(EventLoop& loop, const Host& host, systemd::ServiceManager& systemd,
                   PropertyCheckpoint& checkpoint, BackgroundThread& disk,
                   const std::string& state_dir, Timer& next_pass)
    : machine_(host.machine),
      can_enforce_(!host.inability()),
      systemd_(systemd),
      checkpoint_(checkpoint),
      disk_(disk),
      boot_limits_(machine_.path(""), state_dir),
      next_pass_(next_pass),
      limit_writes_(loop, IN_CLOSE_WRITE, [this](std::string_view file) {
        if (std::ranges::count(systemd::all_properties(), file,
                               &systemd::PropertyInfo::kernel_file) == 0)
          return;
        next_pass_.fire_within(kAfterCgroupWrite);
      }) {
  systemd.on_reloaded = [this] {
    checkpoint_.note_reload();
    next_pass_.fire_within(kBetweenSteps);
  };
  // After a reboot the checkpoint is empty, but the limits that the generator brought back are
  // allot's, and must not be taken for the administrator's.
  for (const auto& [cgroup, limits] : can_enforce_ ? boot_limits_.load() : SliceLimits{}) {
    for (const auto& [property, limit] : limits) {
      PropertyRecord& record = checkpoint_.units()[cgroup].records[property];
      if (!std::exchange(record.managed, true)) record.known_runtime = limit;
    }
  }
}

std::optional<ConditionReason> Enforcer::check_systemd_version() {
  if (systemd_version_ >= kOldestSystemd) return std::nullopt;
  if (systemd_version_) {
    return {
        {reasons::kSystemdTooOld, fmt::format("enforcing needs systemd {} or later, and this is {}",
                                              kOldestSystemd, *systemd_version_)}};
  }
  if (!std::exchange(is_asking_version_, true)) {
    systemd_.get_version([this](std::optional<int> version) {
      is_asking_version_ = false;
      systemd_version_ = version;
      next_pass_.fire_within(version ? 0s : kAfterNoAnswer);
    });
  }
  return {{reasons::kApplying, "waiting for systemd to answer"}};
}

bool Enforcer::inspect_units(const Settings& settings, const Breakdown& breakdown,
                             Amount hugepage_pools) {
  const std::string slice = systemd::slice_cgroup(settings.workload_slice.value);
  bool lowers_slice = false;
  checkpoint_.inspect(kSystemCgroup);
  // The weight of system.slice has no bearing on which units are read.
  for (const auto& [cgroup, goal] : goal_limits(settings, breakdown, {})) {
    UnitState& unit = cgroup == slice || cgroup == kSystemCgroup ? checkpoint_.units()[cgroup]
                                                                 : checkpoint_.inspect(cgroup);
    if (!is_above_goal(unit, goal, cgroup == slice, breakdown, hugepage_pools)) continue;
    // A new cgroup has no memory files yet, and nothing is charged to it.
    unit.memory = machine_.cgroup(cgroup).memory_use().value_or(cgroups::MemoryUse{});
    lowers_slice |= cgroup == slice;
  }
  return lowers_slice;
}

bool Enforcer::confirm_unit_files() {
  for (auto& [cgroup, unit] : checkpoint_.units()) {
    if (!unit.has_unconfirmed_files) continue;
    const auto answer = std::make_shared<std::optional<systemd::LoadedFiles>>();
    const Done confirm = track([this, path = cgroup, answer](const Outcome& /*error*/) {
      checkpoint_.confirm_files(path, *answer);
    });
    systemd_.get_loaded_files(unit_name_of(cgroup), [answer, confirm](const auto& loaded) {
      *answer = loaded;
      confirm(std::nullopt);
    });
    unit.has_unconfirmed_files = false;
  }
  return is_busy();
}

std::optional<ConditionReason> Enforcer::apply(const EnforcementPlan& plan) {
  has_more_steps_ = plan.more_steps;
  if (has_more_steps_) next_pass_.fire_within(kBetweenSteps);
  std::optional<ConditionReason> problem;
  SliceLimits targets;
  for (const auto& [cgroup, limits] : plan.limits) {
    UnitState& unit = checkpoint_.units().at(cgroup);
    if (plan.memory.contains(cgroup)) unit.eviction_limit = plan.memory.at(cgroup).eviction_limit;
    // allot starts only the workload slice, and systemd then starts that slice's parents.
    if (!unit.exists && !is_within(plan.slice, cgroup)) {
      problem = {
          reasons::kCgroupMissing,
          fmt::format("there is no cgroup {}; start {}, or correct the setting that names it",
                      cgroup, unit_name_of(cgroup))};
      continue;
    }
    limit_writes_.add(machine_.cgroup(cgroup).folder());
    targets[cgroup] = targets_for(unit, limits);
    auto own = apply_unit(cgroup, targets[cgroup], cgroup == plan.slice && !unit.exists);
    if (!problem) problem = std::move(own);
  }
  save_boot_limits(targets);
  for (const auto& [cgroup, unit] : checkpoint_.units()) {
    const bool is_dropped = !plan.limits.contains(cgroup) && unit.is_managed();
    if (is_dropped && tried_restoring_.insert(cgroup).second) restore(cgroup);
  }
  checkpoint_.save();
  if (!problem && save_error_) return {{reasons::kNotSaved, *save_error_}};
  return problem;
}

SliceLimits Enforcer::read_back(const EnforcementPlan& plan) {
  SliceLimits shown;
  for (const auto& [cgroup, limits] : plan.limits) {
    for (const auto& [property, limit] : checkpoint_.units().at(cgroup).kernel) {
      if (limits.contains(property)) shown[cgroup][property] = limit;
    }
  }
  return shown;
}

void Enforcer::allow_retry() {
  tried_.clear();
  tried_restoring_.clear();
}

std::optional<ConditionReason> Enforcer::apply_unit(const std::string& cgroup,
                                                    const Limits& targets, bool start) {
  UnitState& unit = checkpoint_.units().at(cgroup);
  Limits changes;
  Limits missing;  // those of the changes that the kernel does not hold
  for (const auto& [property, target] : targets) {
    unit.records[property].managed = true;
    const auto runtime = unit.files.runtime.find(property);
    if (!kernel_holds(unit, property, target)) {
      missing[property] = changes[property] = target;
    } else if (runtime == unit.files.runtime.end() ||
               !equivalent(property, runtime->second, target)) {
      changes[property] = target;  // Without its drop-in, the next daemon-reload would undo it.
    }
  }
  if (changes.empty() && !start) {
    confirmed_[cgroup] = targets;
    tried_.erase(cgroup);
    return std::nullopt;
  }
  const std::string name = unit_name_of(cgroup);
  if (const auto tried = tried_.find(cgroup); tried != tried_.end() && tried->second == changes) {
    if (call_error_) return {{reasons::kSystemdRefused, *call_error_}};
    return {
        {reasons::kNotInKernel,
         fmt::format("systemd took {} for {}, but the kernel does not show it; run 'allot doctor'",
                     describe(changes), name)}};
  }
  if (!missing.empty() && confirmed_[cgroup] == targets) {
    ++repairs_;
    log_change(Severity::kWarning, "Repaired", cgroup,
               fmt::format("something else changed {}; repairing {}", name, describe(missing)));
  }
  confirmed_.erase(cgroup);
  tried_[cgroup] = changes;
  const bool is_retry = call_error_.has_value();
  // The limits are set before the slice is started, so that it never runs without them.
  const bool reloads = needs_daemon_reload(unit.files.runtime, changes);
  set_properties(cgroup, changes, [this, name, start, reloads](const Outcome& error) {
    if (start && !error) systemd_.start(name, track());
    if (reloads && !error) systemd_.reload([](const Outcome& /*error*/) {});
  });
  if (missing.empty() || (all_follow_usage(missing) && !is_retry)) return std::nullopt;
  return {{reasons::kApplying, fmt::format("setting {} on {}", describe(missing), name)}};
}

void Enforcer::set_properties(const std::string& cgroup, const Limits& changes, const Done& then) {
  // The values are saved first, so that after a crash they are not taken for the administrator's.
  UnitState& unit = checkpoint_.units()[cgroup];
  for (const auto& [property, limit] : changes) {
    PropertyRecord& record = unit.records[property];
    if (record.pending && unit.files.runtime.contains(property))
      record.known_runtime = unit.files.runtime.at(property);
    record.pending = limit;
  }
  // A tripwire is lifted even if that save fails, as it does when the run directory is full.
  const Limits lift{{Property::kMemoryHigh, unit.administrator_limit(Property::kMemoryHigh)}};
  changes == lift ? run_guarded([this] { checkpoint_.save(); }) : checkpoint_.save();
  log_change(all_follow_usage(changes) ? Severity::kDebug : Severity::kInfo, "LimitsSet", cgroup,
             fmt::format("setting {} on {}", describe(changes), unit_name_of(cgroup)));
  const auto confirm = [this, cgroup, changes, then](const Outcome& error) {
    for (const auto& [property, limit] : error ? Limits{} : changes) {
      PropertyRecord& record = checkpoint_.units()[cgroup].records[property];
      record.known_runtime = std::exchange(record.pending, std::nullopt);
      record.has_drop_in = true;
    }
    checkpoint_.save();
    if (then) then(error);
  };
  systemd_.set_limits(unit_name_of(cgroup), changes, track(confirm));
}

// Gives a unit the values that it had before allot set any.
void Enforcer::restore(const std::string& cgroup) {
  UnitState& unit = checkpoint_.inspect(cgroup, Files::kOnDisk);  // It ends in a daemon-reload.
  PropertyRecord& max = unit.records[Property::kMemoryMax];
  const Amount earlier_max = prior_limit(Property::kMemoryMax, max).amount;
  if (max.managed && !earlier_max.is_unlimited() && earlier_max < unreclaimable(machine_, cgroup)) {
    max.admin_value = value_or_unset(unit.kernel, Property::kMemoryMax);
    log(Severity::kWarning,
        fmt::format("{} uses more than your own MemoryMax, which would kill; its present limit "
                    "stays until you set another, or reboot",
                    unit_name_of(cgroup)));
  }
  Limits prior;
  for (const auto& [property, record] : unit.records) {
    if (record.managed) prior[property] = prior_limit(property, record);
  }
  set_properties(cgroup, prior, [this, cgroup](const Outcome& error) {
    // A unit that is gone cannot be set, but its drop-ins must still be removed.
    if (error && checkpoint_.units()[cgroup].exists) return;
    // This empty job waits until the disk thread has removed the unit's boot limits. Otherwise the
    // daemon-reload that follows would bring them back.
    disk_.run([] {}, track([this, cgroup](const Outcome& /*error*/) { remove_drop_ins(cgroup); }));
  });
}

void Enforcer::remove_drop_ins(const std::string& cgroup) {
  for (const auto& [property, record] : checkpoint_.units()[cgroup].records) {
    if (!record.managed || record.admin_value) continue;
    const std::string drop_in =
        systemd::runtime_drop_in(machine_.path(""), unit_name_of(cgroup), property);
    remove_if_present(drop_in);
    remove_if_present(parent_of(drop_in));
  }
  checkpoint_.units().erase(cgroup);
  confirmed_.erase(cgroup);
  tried_restoring_.erase(cgroup);
  checkpoint_.save();
  log_change(Severity::kInfo, "Released", cgroup, "released " + unit_name_of(cgroup));
  systemd_.reload(track());
}

void Enforcer::lift_tripwires() {
  for (auto& [cgroup, unit] : checkpoint_.units()) {
    if (!can_enforce_ || !unit.records[Property::kMemoryHigh].managed) continue;
    const Outcome unreadable = outcome_of([this, &path = cgroup] { checkpoint_.inspect(path); });
    const Limit theirs = unit.administrator_limit(Property::kMemoryHigh);
    if (unreadable || value_or_unset(unit.files.runtime, Property::kMemoryHigh) != theirs ||
        unit.records[Property::kMemoryHigh].pending) {
      set_properties(cgroup, {{Property::kMemoryHigh, theirs}}, nullptr);
    }
  }
}

void Enforcer::lift_tripwires_in_kernel() {
  constexpr Property kHigh = Property::kMemoryHigh;
  for (auto& [cgroup, unit] : checkpoint_.units()) {
    const PropertyRecord& record = unit.records[kHigh];
    if (!can_enforce_ || !record.managed || unit.administrator_limit(kHigh) != unset(kHigh))
      continue;
    const cgroups::Cgroup slice = machine_.cgroup(cgroup);
    const Limit shown{slice.amount("memory.high").value_or(Amount::unlimited())};
    // Any other value may be one that the administrator has only just set.
    if (shown == unset(kHigh) || !is_known_or_pending(kHigh, shown, record)) continue;
    if (!slice.lift_memory_high()) continue;
    // Putting it back is then neither a repair nor a repeat of a change that failed.
    confirmed_.erase(cgroup);
    tried_.erase(cgroup);
  }
}

void Enforcer::save_boot_limits(const SliceLimits& targets) {
  SliceLimits lasting;
  for (const auto& [cgroup, limits] : targets) {
    for (const auto& [property, limit] : limits) {
      // Early in a boot no agent watches a tripwire, and a cap on system.slice could stop the boot.
      if (cgroup.ends_with(".slice") && !cgroup.starts_with(kSystemCgroup) &&
          property != Property::kMemoryHigh && !follows_usage(property) &&
          limit != unset(property)) {
        lasting[cgroup][property] = limit;
      }
    }
  }
  if (targets.contains(kSystemCgroup))
    lasting[kSystemCgroup][Property::kMemoryMin] = {kAgentMemoryMin};
  if (std::exchange(saved_for_boot_, lasting) == lasting) return;
  const auto on_saved = [this](const Outcome& error) {
    const auto before = std::exchange(save_error_, std::nullopt);
    if (error) {
      save_error_ = fmt::format("the limits would not return after a reboot: {}", error->what());
      saved_for_boot_.reset();
    }
    if (save_error_ != before && !is_busy()) next_pass_.fire_within({});
  };
  disk_.run([files = boot_limits_, lasting] { files.save(lasting); }, on_saved, "boot limits");
}

Done Enforcer::track(Done then) {
  if (calls_++ == 0) call_error_.reset();
  return [this, then = std::move(then)](const Outcome& error) {
    if (error) call_error_ = error->what();
    if (const Outcome later = then ? outcome_of([&] { then(error); }) : std::nullopt)
      call_error_ = later->what();
    // The next pass reads back what has been set.
    if (--calls_ == 0) next_pass_.fire_within(has_more_steps_ ? kBetweenSteps : 0us);
  };
}

}  // namespace allot::agent
