#include "systemd/unit_files.h"

#include <sys/stat.h>

#include <array>

#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::systemd {
namespace {

// From systemd.unit(5); the first to hold a file of some name wins.
constexpr auto kSearchPath = std::to_array<std::string_view>({
    "/etc/systemd/system.control",
    "/run/systemd/system.control",
    "/run/systemd/transient",
    "/run/systemd/generator.early",
    "/etc/systemd/system",
    "/etc/systemd/system.attached",
    "/run/systemd/system",
    "/run/systemd/system.attached",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/run/systemd/generator.late",
});

// "a-b.slice.d", "a-.slice.d" and "slice.d", the most particular first.
std::vector<std::string> drop_in_folders(std::string_view unit) {
  const std::string_view type = unit.substr(unit.rfind('.') + 1);
  std::vector<std::string> folders{fmt::format("{}.d", unit)};
  for (std::size_t dash = unit.rfind('-'); dash != std::string_view::npos && dash > 0;
       dash = unit.rfind('-', dash - 1)) {
    folders.push_back(fmt::format("{}.{}.d", unit.substr(0, dash + 1), type));
  }
  folders.push_back(fmt::format("{}.d", type));
  return folders;
}

std::string runtime_folder(const std::string& root, const std::string& unit) {
  const std::string transient = transient_unit_file(root, unit);
  return path_exists(transient) ? transient + ".d"
                                : fmt::format("{}/run/systemd/system.control/{}.d", root, unit);
}

// Applies one file to `limits`, and returns the properties that it sets. systemd reads them only
// from the section of the unit's own type, such as [Slice].
std::vector<Property> apply_file(const std::string& path, const std::string& unit,
                                 const std::function<Totals()>& totals, Limits& limits) {
  std::string section = unit.substr(unit.rfind('.') + 1);
  section[0] = static_cast<char>(std::toupper(section[0]));
  std::vector<Property> set;
  for (const auto& [key, text] : parse_unit_file(read_if_present(path).value_or(""), section)) {
    // systemd still honours cgroup v1's name for the memory limit.
    const auto property = find_property(key == "MemoryLimit" ? "MemoryMax" : key);
    if (!property) continue;
    auto limit = parse_limit(*property, text, text.ends_with('%') ? totals() : Totals{});
    if (!limit) continue;
    // CPU lists add up, until an empty one.
    if (!limit->cpus.empty()) limit->cpus.merge(limits[*property].cpus);
    limits[*property] = *limit;
    set.push_back(*property);
  }
  return set;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> parse_unit_file(std::string_view text,
                                                                 std::string_view section) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::string header = fmt::format("[{}]", section);
  std::vector<std::pair<std::string, std::string>> entries;
  bool is_in_section = false;
  std::string joined;
  for (const std::string_view line : split(text, "\r\n")) {
    if (line.starts_with('#') || line.starts_with(';')) continue;
    joined += line;
    if (joined.ends_with('\\')) {
      joined.back() = ' ';
      continue;
    }
    if (joined.starts_with('[')) {
      is_in_section = joined == header;
    } else if (const auto entry = cut(joined, '='); entry && is_in_section) {
      entries.emplace_back(entry->first, entry->second);
    }
    joined.clear();
  }
  return entries;
}

std::vector<std::string> find_unit_files(const std::string& root, const std::string& unit) {
  const std::string runtime = runtime_folder(root, unit);
  const std::vector<std::string> folders = drop_in_folders(unit);
  std::vector<std::string> paths;
  std::map<std::string, std::string> by_name;  // "" is the unit file, which is first
  for (const std::string_view place : kSearchPath) {
    const std::string base = fmt::format("{}{}/", root, place);
    if (!path_exists(base)) continue;
    if (path_exists(base + unit)) by_name.emplace("", base + unit);
    for (const std::string& name : folders) {
      const std::string folder = base + name;
      for (const std::string& file : list_folder(folder)) {
        if (!file.ends_with(".conf") || file.starts_with('.')) continue;
        const std::string path = fmt::format("{}/{}", folder, file);
        // A runtime drop-in is read apart from the others, so it hides none and none hides it.
        folder == runtime ? paths.push_back(path) : static_cast<void>(by_name.emplace(file, path));
      }
    }
  }
  for (const auto& [name, path] : by_name) paths.push_back(path);
  return paths;
}

UnitFiles read_unit_files(const std::string& root, const std::string& unit,
                          const std::vector<std::string>& paths,
                          const std::function<Totals()>& totals) {
  UnitFiles files;
  const std::string runtime = runtime_folder(root, unit);
  for (const std::string& path : paths) {
    if (parent_of(path) == runtime) {
      apply_file(path, unit, totals, files.runtime);
    } else if (name_of(path) == kBootDropIn &&
               parent_of(parent_of(path)).ends_with("generator.late")) {
      apply_file(path, unit, totals, files.boot);
    } else {
      for (const Property property : apply_file(path, unit, totals, files.configured))
        files.sources[property] = path.substr(root.size());
    }
  }
  return files;
}

UnitFiles read_unit_files(const std::string& root, const std::string& unit,
                          const std::function<Totals()>& totals) {
  return read_unit_files(root, unit, find_unit_files(root, unit), totals);
}

std::int64_t units_load_stamp(const std::string& root) {
  struct stat marker {};
  if (::stat((root + "/run/systemd/systemd-units-load").c_str(), &marker) != 0) return 0;
  return marker.st_mtim.tv_sec * 1'000'000'000 + marker.st_mtim.tv_nsec;
}

std::string runtime_drop_in(const std::string& root, const std::string& unit, Property property) {
  return fmt::format("{}/50-{}.conf", runtime_folder(root, unit), property_info(property).name);
}

std::string transient_unit_file(const std::string& root, std::string_view unit) {
  return fmt::format("{}/run/systemd/transient/{}", root, unit);
}

std::string slice_cgroup(std::string_view slice) {
  std::string path;
  for (std::size_t dash = slice.find('-'); dash != std::string_view::npos;
       dash = slice.find('-', dash + 1)) {
    path += fmt::format("/{}.slice", slice.substr(0, dash));
  }
  return fmt::format("{}/{}", path, slice);
}

}  // namespace allot::systemd
