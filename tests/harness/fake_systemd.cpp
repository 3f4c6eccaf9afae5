#include "tests/harness/fake_systemd.h"

#include <csignal>

#include "agent/enforcement/property_record.h"

namespace allot::agent {
namespace {

std::string kernel_text(Property property, const Limit& limit) {
  if (property == Property::kAllowedCpus) return format_cpu_set(limit.cpus);
  const Amount shown = as_in_kernel(property, limit).amount;
  if (shown.is_unlimited()) return "max";
  if (property == Property::kCpuQuota) return fmt::format("{} 100000", shown.count() * 100);
  return std::to_string(shown.count());
}

}  // namespace

void FakeSystemd::connect(EventLoop& loop) {
  loop_ = &loop;
  stop_jobs_.clear();
}

std::string FakeSystemd::cgroup_of(const std::string& unit) const {
  return unit.ends_with(".slice") ? systemd::slice_cgroup(unit) : cgroups_.at(unit);
}

void FakeSystemd::apply_to_kernel(const std::string& unit, const Limits& limits) {
  if (!machine_.has_cgroup(cgroup_of(unit))) return;
  for (const auto& [property, limit] : limits) {
    machine_.write_cgroup_file(cgroup_of(unit), property_info(property).kernel_file,
                               kernel_text(property, limit));
  }
}

void FakeSystemd::set_properties(const std::string& unit, const Limits& limits) {
  for (const auto& [property, limit] : limits) {
    machine_.root().write(systemd::runtime_drop_in("", unit, property),
                          fmt::format("[Slice]\n{}={}\n", property_info(property).name,
                                      format_limit(property, limit)));
  }
  apply_to_kernel(unit, limits);
}

systemd::UnitFiles FakeSystemd::files_on_disk(const std::string& unit) const {
  return systemd::read_unit_files(machine_.root().path(), unit, [] {
    return systemd::Totals{FakeMachine::kMemory, {}};
  });
}

void FakeSystemd::add_cgroup(const std::string& unit) {
  if (machine_.has_cgroup(cgroup_of(unit))) return;
  machine_.add_cgroup(cgroup_of(unit));
  const systemd::UnitFiles files = files_on_disk(unit);
  apply_to_kernel(unit, loaded_[unit] = files.configured);
  apply_to_kernel(unit, files.runtime);
  machine_.update();
}

FakeMachine::Processes& FakeSystemd::add_service(const std::string& unit, const std::string& slice,
                                                 const Limits& limits) {
  add_cgroup(slice);
  cgroups_[unit] = fmt::format("{}/{}", cgroup_of(slice), unit);
  machine_.processes[cgroup_of(unit)] = {};
  add_cgroup(unit);
  apply_to_kernel(unit, limits);
  return machine_.processes.at(cgroup_of(unit));
}

void FakeSystemd::daemon_reload() {
  for (auto& [unit, limits] : loaded_) limits = files_on_disk(unit).configured;
  loop_->post([this] { on_reloaded(); });
}

void FakeSystemd::get_loaded_files(
    const std::string& unit, std::function<void(const std::optional<systemd::LoadedFiles>&)> done) {
  const std::string& root = machine_.root().path();
  systemd::LoadedFiles files{.has_changed = loaded_.contains(unit) &&
                                            loaded_.at(unit) != files_on_disk(unit).configured};
  for (const std::string& path : systemd::find_unit_files(root, unit))
    files.paths.push_back(path.substr(root.size()));
  handle(
      "files " + unit,
      [done, files](const Outcome& error) { done(error ? std::nullopt : std::optional{files}); },
      [] {});
}

bool FakeSystemd::collect_ended_units() {
  return 0 < std::erase_if(cgroups_, [&](const auto& entry) {
           const auto& [unit, cgroup] = entry;
           if (machine_.processes.contains(cgroup)) return false;
           machine_.remove_cgroup(cgroup);
           remove_if_present(systemd::transient_unit_file(machine_.root().path(), unit));
           while (auto job = stop_jobs_.extract(unit))
             loop_->post([done = job.mapped()] { done(std::nullopt); });
           return true;
         });
}

void FakeSystemd::handle(const std::string& call, const Done& done, const Action& effect) {
  calls.push_back(call);
  on_call();
  const bool fails = calls.size() == failing_call;
  if (!fails || failure_takes_effect) effect();
  loop_->post([done, fails] { done(fails ? Outcome{failure("injected failure")} : std::nullopt); });
}

void FakeSystemd::get_version(std::function<void(std::optional<int>)> done) {
  handle(
      "version", [done](const Outcome& error) { done(error ? std::nullopt : std::optional{252}); },
      [] {});
}

void FakeSystemd::set_limits(const std::string& unit, const Limits& limits, Done done) {
  handle("set " + unit, done, [&] { set_properties(unit, limits); });
}

void FakeSystemd::start(const std::string& unit, Done done) {
  handle("start " + unit, done, [&] { add_cgroup(unit); });
}

void FakeSystemd::start_transient(const systemd::TransientUnit& unit, Done done) {
  handle("start " + unit.name, done, [&] {
    machine_.root().write(systemd::transient_unit_file("", unit.name),
                          fmt::format("[Unit]\nDescription={}\n", unit.description));
    add_service(unit.name, unit.slice, unit.limits);
  });
}

void FakeSystemd::stop(const std::string& unit, Done done) {
  // A stop job ends only when the unit has.
  const auto wait_for_end = [this, unit, done](const Outcome& error) {
    if (error || !has_unit(unit)) return done(error);
    stop_jobs_.emplace(unit, done);
  };
  handle("stop " + unit, wait_for_end, [&] {
    if (has_unit(unit)) machine_.send_signal(cgroup_of(unit), SIGTERM);
  });
}

void FakeSystemd::kill(const std::string& unit, int signal, Done done) {
  handle("kill " + unit, done, [&] {
    if (has_unit(unit)) machine_.send_signal(cgroup_of(unit), signal);
  });
}

void FakeSystemd::reload(Done done) {
  handle("reload", done, [&] { daemon_reload(); });
}

}  // namespace allot::agent
