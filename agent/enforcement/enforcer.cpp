#include "agent/enforcement/enforcer.h"

#include "agent/workloads/roster.h"
#include "files/files.h"
#include "systemd/journal.h"

namespace allot {
namespace {

std::string unit_of(const std::string& cgroup) { return std::string(name_of(cgroup)); }

// What was wanted before and is no longer goes back to the administrator's value.
Limits targets_for(const UnitState& unit, const Limits& wanted) {
  Limits targets;
  for (const auto& [property, record] : unit.records) {
    const Limit ours = value_or_unset(wanted, property);
    if (!record.held && !wanted.contains(property)) continue;
    const bool as_given = property == Property::kMemoryMax && wanted.contains(property);
    targets[property] = as_given ? ours : stricter(property, ours, unit.administrators(property));
  }
  return targets;
}

bool kernel_holds(const UnitState& unit, Property property, const Limit& target) {
  const auto shown = unit.kernel.find(property);
  if (shown != unit.kernel.end()) {
    return equivalent(property, shown->second, as_in_kernel(property, target));
  }
  // A kernel without swap accounting has no such file; an idle slice shows no weight.
  return target == unset(property) || property == Property::kMemorySwapMax;
}

// These move with the workloads, while the others draw the line.
bool is_passing(Property property) {
  return property == Property::kMemoryHigh || property == Property::kMemoryLow;
}

// A new drop-in that sorts before an older one leaves the unit marked NeedDaemonReload.
bool disorders_drop_ins(const Limits& runtime, const Limits& changes) {
  for (const auto& [added, limit] : changes) {
    for (const auto& [present, other] : runtime) {
      if (!runtime.contains(added) && std::string_view(info(added).name) < info(present).name)
        return true;
    }
  }
  return false;
}

Amount unreclaimable(const Machine& machine, const std::string& cgroup) {
  Amount held = machine.cgroup(cgroup).memory_use().value_or(MemoryUse{}).usage;
  for (const Workload& workload : Roster{machine, cgroup}.scan(Detail::kUsage)) {
    held += workload.memory_pinned.value_or(Amount{});
  }
  return held;
}

std::string describe(const Limits& limits) {
  std::string text;
  for (const auto& [property, limit] : limits) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", info(property).name,
                        format_limit(property, limit));
  }
  return text;
}

}  // namespace

Enforcer::Enforcer(EventLoop& loop, ServiceManager& manager, Ledger& ledger, Worker& disk,
                   const Machine& machine, const std::string& state_dir, Action on_settled)
    : loop_(loop),
      manager_(manager),
      ledger_(ledger),
      disk_(disk),
      root_(machine.path("")),
      boot_limits_(root_, state_dir),
      on_settled_(std::move(on_settled)) {
  // After a reboot the ledger is empty, yet the limits that the generator brought back are allot's.
  for (const auto& [cgroup, limits] : boot_limits_.load()) {
    for (const auto& [property, limit] : limits) {
      Record& record = ledger_.units()[cgroup].records[property];
      if (!std::exchange(record.held, true)) record.accounted = limit;
    }
  }
}

std::optional<Shortfall> Enforcer::apply(const SliceLimits& wanted, const std::string& slice) {
  std::optional<Shortfall> shortfall;
  SliceLimits targets;
  for (const auto& [cgroup, limits] : wanted) {
    const UnitState& unit = ledger_.units().at(cgroup);
    // Starting the slice starts its parents.
    if (!unit.exists && !(slice + "/").starts_with(cgroup + "/")) {
      shortfall = {"CgroupMissing", fmt::format("there is no cgroup {}; start {}, or correct the "
                                                "setting that names it",
                                                cgroup, unit_of(cgroup))};
      continue;
    }
    targets[cgroup] = targets_for(unit, limits);
    auto problem = apply_unit(cgroup, targets[cgroup], cgroup == slice && !unit.exists);
    if (problem && !shortfall) shortfall = std::move(problem);
  }
  persist(targets);
  for (const auto& [cgroup, unit] : ledger_.units()) {
    if (!wanted.contains(cgroup) && unit.is_held() &&
        tried_.emplace("-" + cgroup, Limits{}).second) {
      release(cgroup);
    }
  }
  ledger_.save();
  if (!shortfall && unsaved_) return Shortfall{"NotSaved", *unsaved_};
  return shortfall;
}

std::optional<Shortfall> Enforcer::apply_unit(const std::string& cgroup, const Limits& targets,
                                              bool start) {
  UnitState& unit = ledger_.units().at(cgroup);
  Limits changes;
  Limits missing;
  for (const auto& [property, target] : targets) {
    unit.records[property].held = true;
    const auto runtime = unit.files.runtime.find(property);
    if (!kernel_holds(unit, property, target)) {
      missing[property] = changes[property] = target;
    } else if (runtime == unit.files.runtime.end() ||
               !equivalent(property, runtime->second, target)) {
      changes[property] = target;  // or the next daemon-reload would undo it
    }
  }
  if (changes.empty() && !start) {
    confirmed_[cgroup] = targets;
    tried_.erase(cgroup);
    return std::nullopt;
  }
  if (const auto tried = tried_.find(cgroup); tried != tried_.end() && tried->second == changes) {
    if (refusal_) return Shortfall{"SystemdRefused", *refusal_};
    return Shortfall{"NotInKernel", fmt::format("systemd took {} for {}, but the kernel does not "
                                                "show it; run 'allot doctor'",
                                                describe(changes), unit_of(cgroup))};
  }
  if (!missing.empty() && confirmed_[cgroup] == targets) {
    ++repairs_;
    log(Severity::kWarning,
        fmt::format("something else changed {}; repairing {}", unit_of(cgroup), describe(missing)),
        {{"ALLOT_EVENT", "Repaired"}, {"ALLOT_UNIT", unit_of(cgroup)}});
  }
  confirmed_.erase(cgroup);
  tried_[cgroup] = changes;
  // The limits come first, so that the slice never runs without them.
  const bool disorders = disorders_drop_ins(unit.files.runtime, changes);
  write(cgroup, changes, [this, cgroup, start, disorders](const Outcome& error) {
    if (start && !error) manager_.start(unit_of(cgroup), counted());
    if (disorders && !error) manager_.reload([](const Outcome& /*error*/) {});
  });
  if (std::ranges::all_of(missing, [](const auto& entry) { return is_passing(entry.first); })) {
    return std::nullopt;
  }
  return Shortfall{kApplying, fmt::format("setting {} on {}", describe(missing), unit_of(cgroup))};
}

void Enforcer::write(const std::string& cgroup, const Limits& changes, const Done& then) {
  // Recorded first, so that after a crash the new values are not taken for the administrator's.
  for (const auto& [property, limit] : changes) {
    Record& record = ledger_.units()[cgroup].records[property];
    const auto& runtime = ledger_.units()[cgroup].files.runtime;
    if (record.pending && runtime.contains(property)) record.accounted = runtime.at(property);
    record.pending = limit;
  }
  // A full run directory must not keep a tripwire in place.
  if (changes.contains(Property::kMemoryHigh) && changes.size() == 1 &&
      changes.at(Property::kMemoryHigh) ==
          ledger_.units()[cgroup].administrators(Property::kMemoryHigh)) {
    run_guarded([this] { ledger_.save(); });
  } else {
    ledger_.save();
  }
  if (changes.size() > changes.count(Property::kMemoryLow)) {
    log(Severity::kInfo, fmt::format("setting {} on {}", describe(changes), unit_of(cgroup)),
        {{"ALLOT_EVENT", "LimitsSet"}, {"ALLOT_UNIT", unit_of(cgroup)}});
  }
  manager_.set_limits(unit_of(cgroup), changes,
                      counted([this, cgroup, changes, then](const Outcome& error) {
                        for (const auto& [property, limit] : error ? Limits{} : changes) {
                          Record& record = ledger_.units()[cgroup].records[property];
                          record.accounted = std::exchange(record.pending, std::nullopt);
                          record.has_drop_in = true;
                        }
                        ledger_.save();
                        if (then) then(error);
                      }));
}

void Enforcer::release(const std::string& cgroup) {
  UnitState& unit = ledger_.inspect(cgroup);
  Record& ceiling = unit.records[Property::kMemoryMax];
  const Amount theirs = prior_limit(Property::kMemoryMax, ceiling).amount;
  if (ceiling.held && !theirs.is_unlimited() && theirs < unreclaimable(Machine{root_}, cgroup)) {
    ceiling.foreign = value_or_unset(unit.kernel, Property::kMemoryMax);
    log(Severity::kWarning,
        fmt::format("{} uses more than your own MemoryMax, which would kill; its present limit "
                    "stays until you set another, or reboot",
                    unit_of(cgroup)));
  }
  Limits prior;
  for (const auto& [property, record] : unit.records) {
    if (record.held) prior[property] = prior_limit(property, record);
  }
  write(cgroup, prior, [this, cgroup](const Outcome& error) {
    // A unit that is gone cannot be set, and only its drop-ins are left to remove.
    if (error && ledger_.units()[cgroup].exists) return;
    // After the worker has dropped the boot limits, or the reload would bring them back.
    disk_.submit([this, cgroup, done = counted([this, cgroup](const Outcome&) {
                                  forget(cgroup);
                                })] { loop_.post([done] { done(std::nullopt); }); });
  });
}

void Enforcer::forget(const std::string& cgroup) {
  for (const auto& [property, record] : ledger_.units()[cgroup].records) {
    if (!record.held || record.foreign) continue;
    const std::string drop_in = runtime_drop_in(root_, unit_of(cgroup), property);
    remove_if_present(drop_in);
    remove_if_present(parent_of(drop_in));
  }
  ledger_.units().erase(cgroup);
  confirmed_.erase(cgroup);
  tried_.erase("-" + cgroup);
  ledger_.save();
  log(Severity::kInfo, "released " + unit_of(cgroup),
      {{"ALLOT_EVENT", "Released"}, {"ALLOT_UNIT", unit_of(cgroup)}});
  manager_.reload(counted());
}

void Enforcer::lift_tripwires() {
  for (auto& [cgroup, unit] : ledger_.units()) {
    if (!unit.records[Property::kMemoryHigh].held) continue;
    bool inspected = false;
    run_guarded([&, &path = cgroup] {
      ledger_.inspect(path);
      inspected = true;
    });
    const Limit theirs = unit.administrators(Property::kMemoryHigh);
    if (!inspected || value_or_unset(unit.files.runtime, Property::kMemoryHigh) != theirs ||
        unit.records[Property::kMemoryHigh].pending) {
      write(cgroup, {{Property::kMemoryHigh, theirs}}, nullptr);
    }
  }
}

void Enforcer::persist(const SliceLimits& targets) {
  SliceLimits lasting;
  for (const auto& [cgroup, limits] : targets) {
    for (const auto& [property, limit] : limits) {
      // Nobody watches a tripwire at boot. Nor may a ceiling on the system bind while it starts.
      const bool caps_system =
          cgroup.starts_with(kSystemCgroup) && property != Property::kMemoryMin;
      if (cgroup.ends_with(".slice") && !is_passing(property) && !caps_system &&
          limit != unset(property)) {
        lasting[cgroup][property] = limit;
      }
    }
  }
  if (lasting == persisted_) return;
  persisted_ = lasting;
  disk_.submit(
      [this, lasting] {
        std::optional<std::string> problem;
        try {
          boot_limits_.save(lasting);
        } catch (const Error& error) {
          problem = fmt::format("the limits would not return after a reboot: {}", error.what());
        }
        loop_.post([this, problem] {
          if (problem) persisted_.reset();
          if (std::exchange(unsaved_, problem) != problem && !is_busy()) on_settled_();
        });
      },
      "boot limits");
}

Done Enforcer::counted(Done then) {
  if (calls_++ == 0) refusal_.reset();
  return [this, then = std::move(then)](const Outcome& error) {
    if (error) refusal_ = error->what();
    try {
      if (then) then(error);
    } catch (const Error& failed) {
      refusal_ = failed.what();
    }
    if (--calls_ == 0) on_settled_();
  };
}

}  // namespace allot
