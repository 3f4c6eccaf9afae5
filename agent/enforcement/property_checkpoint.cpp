#include "agent/enforcement/property_checkpoint.h"

#include "agent/state/state_file.h"
#include "api/json.h"
#include "lib/files/files.h"

namespace allot::agent {
namespace {

std::optional<Limit> read_kernel(const cgroups::Cgroup& cgroup, Property property) {
  const char* file = property_info(property).kernel_file;
  if (property == Property::kAllowedCpus) {
    const auto text = read_if_present(cgroup.file(file));
    return text ? std::optional{Limit{.cpus = parse_cpu_set(*text)}} : std::nullopt;
  }
  const auto amount = property == Property::kCpuQuota ? cgroup.cpu_quota() : cgroup.amount(file);
  return amount ? std::optional{Limit{*amount}} : std::nullopt;
}

std::optional<Limit> value_in(const Limits& limits, Property property) {
  const auto found = limits.find(property);
  return found == limits.end() ? std::nullopt : std::optional{found->second};
}

// Takes out of `files` the edits that systemd may not have loaded yet. An edit is known to be
// loaded if the kernel holds its value, as after `systemctl set-property`. Otherwise the kernel
// shows what is loaded, unless a runtime value hides it; then the value that was known before
// stands.
systemd::UnitFiles loaded_part(systemd::UnitFiles files, const UnitState& unit) {
  if (!unit.exists) return files;  // systemd reads them when it starts the unit.
  for (const auto& [property, record] : unit.records) {
    const auto held = value_in(unit.kernel, property);
    const auto is_held = [&, &name = property](const Limit& limit) {
      return equivalent(name, held.value_or(unset(name)), as_in_kernel(name, limit)) ||
             (!held && limit == unset(name));
    };
    if (is_held(value_or_unset(files.configured, property))) continue;
    const bool is_hidden = record.managed || files.runtime.contains(property);
    const auto loaded = is_hidden                  ? record.configured
                        : is_held(unset(property)) ? std::nullopt
                                                   : held;
    files.configured.erase(property);
    if (!loaded) continue;
    files.configured[property] = *loaded;
    files.sources.emplace(property, "a file that has changed since the last daemon-reload");
  }
  return files;
}

PropertyRecord from_entry(Property property, const api::StoredCheckpoint::Entry& entry) {
  const auto limit = [&](bool present, const std::string& text) {
    return present ? systemd::parse_limit(property, text, {}) : std::nullopt;
  };
  return {entry.held(),
          limit(entry.has_accounted(), entry.accounted()),
          limit(entry.has_pending(), entry.pending()),
          limit(entry.has_foreign(), entry.foreign()),
          entry.foreign_is_direct(),
          limit(entry.has_configured(), entry.configured()),
          entry.has_drop_in()};
}

void to_entry(Property property, const PropertyRecord& record,
              api::StoredCheckpoint::Entry& entry) {
  entry.set_property(property_info(property).name);
  entry.set_held(record.managed);
  if (record.known_runtime) entry.set_accounted(format_limit(property, *record.known_runtime));
  if (record.pending) entry.set_pending(format_limit(property, *record.pending));
  if (record.admin_value) entry.set_foreign(format_limit(property, *record.admin_value));
  if (record.configured) entry.set_configured(format_limit(property, *record.configured));
  entry.set_foreign_is_direct(record.admin_wrote_cgroup);
  entry.set_has_drop_in(record.has_drop_in);
}

}  // namespace

bool UnitState::is_managed() const {
  return std::ranges::any_of(records, [](const auto& entry) { return entry.second.managed; });
}

Limit UnitState::administrator_limit(Property property) const {
  const auto record = records.find(property);
  if (record == records.end()) return unset(property);
  return stricter(property, record->second.configured.value_or(unset(property)),
                  record->second.admin_value.value_or(unset(property)));
}

PropertyCheckpoint::PropertyCheckpoint(cgroups::Machine machine, const std::string& run_dir)
    : machine_(std::move(machine)), path_(run_dir + "/ledger.json") {
  api::StoredCheckpoint stored;
  load_state(path_, stored);
  for (const auto& entry : stored.entries()) {
    if (const auto property = systemd::find_property(entry.property())) {
      units_[entry.cgroup()].records[*property] = from_entry(*property, entry);
    }
  }
  for (const auto& [cgroup, limit] : stored.memory_lines())
    units_[cgroup].eviction_limit = Amount{limit};
  for (const auto& [cgroup, stamp] : stored.load_stamps()) units_[cgroup].load_stamp = stamp;
}

systemd::Totals PropertyCheckpoint::totals() const {
  const auto tasks = machine_.tasks_max();
  return {machine_.memory().total, tasks ? tasks->value : Amount::unlimited()};
}

void PropertyCheckpoint::read_kernel_values(const std::string& cgroup, UnitState& unit) const {
  const cgroups::Cgroup folder = machine_.cgroup(cgroup);
  unit.exists = folder.exists();
  unit.kernel.clear();
  for (const systemd::PropertyInfo& known : systemd::all_properties()) {
    const auto limit = unit.exists ? read_kernel(folder, known.property) : std::nullopt;
    if (limit) unit.kernel[known.property] = *limit;
  }
}

void PropertyCheckpoint::confirm_files(const std::string& cgroup,
                                       const std::optional<systemd::LoadedFiles>& answer) {
  UnitState& unit = units_[cgroup];
  const std::string name{name_of(cgroup)};
  const auto read_totals = [this] { return totals(); };
  read_kernel_values(cgroup, unit);
  systemd::UnitFiles files = systemd::read_unit_files(machine_.path(""), name, read_totals);
  unit.on_disk = files.configured;
  // systemd forgets that a file has changed whenever a property of the unit is set. So if it has
  // not reloaded since the files were last known, they are taken to have changed.
  const std::int64_t stamp = systemd::units_load_stamp(machine_.path(""));
  const bool has_not_reloaded =
      std::exchange(unit.load_stamp, stamp) == stamp && stamp != 0 && unit.is_managed();
  if (answer && (answer->has_changed || has_not_reloaded)) {
    files = loaded_part(std::move(files), unit);
  } else if (answer) {
    std::vector<std::string> paths;
    // A runtime drop-in hides an administrator's of the same name from systemd, but it still binds.
    const std::vector<std::string> on_disk = systemd::find_unit_files(machine_.path(""), name);
    for (const std::string& path : answer->paths) {
      paths.push_back(machine_.path(path));
      std::ranges::copy_if(on_disk, std::back_inserter(paths), [&](const std::string& other) {
        return path.ends_with(".conf") && name_of(other) == name_of(path) &&
               other != machine_.path(path);
      });
    }
    files = systemd::read_unit_files(machine_.path(""), name, paths, read_totals);
  }
  unit.loaded = std::move(files);
}

void PropertyCheckpoint::note_reload() {
  for (auto& [cgroup, unit] : units_) {
    unit.has_unconfirmed_files |= unit.loaded && unit.loaded->configured != unit.on_disk;
  }
}

UnitState& PropertyCheckpoint::inspect(const std::string& cgroup, Files which) {
  UnitState& unit = units_[cgroup];
  // The cgroup is read before the unit files. systemd writes a drop-in before it applies it, so in
  // this order a new value is never seen without its file and mistaken for a direct write.
  read_kernel_values(cgroup, unit);
  const std::int64_t stamp = systemd::units_load_stamp(machine_.path(""));
  unit.files = systemd::read_unit_files(machine_.path(""), std::string(name_of(cgroup)),
                                        [this] { return totals(); });
  const bool is_unchanged = unit.files.configured == unit.on_disk;
  unit.has_unconfirmed_files |= !is_unchanged;
  if (is_unchanged && (!unit.loaded || unit.loaded->configured == unit.on_disk))
    unit.load_stamp = stamp;
  if (which == Files::kLoaded && unit.loaded && is_unchanged) {
    unit.files.configured = unit.loaded->configured;
    unit.files.sources = unit.loaded->sources;
  } else if (which == Files::kLoaded && !is_unchanged && unit.is_managed()) {
    unit.files = loaded_part(std::move(unit.files), unit);
  }
  for (const systemd::PropertyInfo& known : systemd::all_properties()) {
    const Property property = known.property;
    update_record(
        property,
        {value_in(unit.files.configured, property), value_in(unit.files.runtime, property),
         value_in(unit.files.boot, property), value_in(unit.kernel, property)},
        unit.records[property]);
  }
  return unit;
}

void PropertyCheckpoint::add_caps(const std::string& cgroup, Capacity& capacity) {
  constexpr const char* kThrottle = "throttle";
  SourcedResources& caps = capacity.caps;
  for (std::string path = cgroup; path != "/"; path = parent_of(path)) {
    const UnitState& unit = inspect(path);
    const auto cap = [&](const char* resource, Property property) {
      const Limit limit = unit.administrator_limit(property);
      if (limit == unset(property)) return;
      const Amount amount = limit.cpus.empty() ? limit.amount : cpu_amount(limit.cpus);
      const std::string place = value_in(unit.files.configured, property) == limit
                                    ? "in " + unit.files.sources.at(property)
                                    : fmt::format("on {}", name_of(path));
      if (!caps.contains(resource) || amount < caps[resource].value) {
        caps[resource] = {amount, fmt::format("{} {}", property_info(property).name, place)};
      }
    };
    cap(kMemory, Property::kMemoryMax);
    cap(kThrottle, Property::kMemoryHigh);
    cap(kCpu, Property::kCpuQuota);
    cap(kCpu, Property::kAllowedCpus);
    cap(kPid, Property::kTasksMax);
  }
  if (const auto throttle = caps.extract(kThrottle)) capacity.memory_throttle = throttle.mapped();
}

void PropertyCheckpoint::save() {
  api::StoredCheckpoint stored;
  for (const auto& [cgroup, unit] : units_) {
    if (!unit.is_managed()) continue;
    (*stored.mutable_load_stamps())[cgroup] = unit.load_stamp;
    if (unit.eviction_limit)
      (*stored.mutable_memory_lines())[cgroup] = unit.eviction_limit->count();
    for (const auto& [property, record] : unit.records) {
      if (record == PropertyRecord{}) continue;
      api::StoredCheckpoint::Entry& entry = *stored.add_entries();
      entry.set_cgroup(cgroup);
      to_entry(property, record, entry);
    }
  }
  std::string bytes = api::canonical_bytes(stored);
  if (stored.entries().empty()) {
    remove_if_present(path_);
  } else if (bytes != saved_bytes_) {
    replace_file(path_, state_text(stored), Survives::kCrash);
  }
  saved_bytes_ = std::move(bytes);
}

}  // namespace allot::agent
