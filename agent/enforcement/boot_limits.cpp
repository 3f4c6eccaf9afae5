#include "agent/enforcement/boot_limits.h"

#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "systemd/unit_files.h"

namespace allot::agent {

BootLimits::BootLimits(const std::string& root, const std::string& state_dir)
    : folder_(root + "/etc/allot/last-limits"),
      header_(fmt::format("# Written by the allotd of {:?}. Edits are lost.\n", state_dir)) {}

SliceLimits BootLimits::load() const {
  SliceLimits saved;
  for (const std::string& name : list_folder(folder_)) {
    if (!name.ends_with(".slice")) continue;
    const std::string text = read_file(fmt::format("{}/{}", folder_, name));
    if (!text.starts_with(header_)) continue;
    Limits& limits = saved[systemd::slice_cgroup(name)];
    for (const auto& [key, value] : systemd::parse_unit_file(text, "Slice")) {
      const auto property = systemd::find_property(key);
      const auto limit = property ? systemd::parse_limit(*property, value, {}) : std::nullopt;
      if (limit) limits[*property] = *limit;
    }
  }
  return saved;
}

void BootLimits::save(const SliceLimits& limits) const {
  const auto path = [&](const std::string& cgroup) {
    return fmt::format("{}/{}", folder_, name_of(cgroup));
  };
  const SliceLimits before = load();
  for (const auto& [cgroup, old] : before) {
    if (!limits.contains(cgroup)) remove_if_present(path(cgroup));
  }
  for (const auto& [cgroup, properties] : limits) {
    if (before.contains(cgroup) && before.at(cgroup) == properties) continue;
    std::string text = header_ + "[Slice]\n";
    for (const auto& [property, limit] : properties) {
      text += fmt::format("{}={}\n", property_info(property).name, format_limit(property, limit));
    }
    make_folder(folder_);
    replace_file(path(cgroup), text, Survives::kPowerCut);
  }
}

}  // namespace allot::agent
