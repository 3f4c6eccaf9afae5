#include "cgroups/mounts.h"

#include <algorithm>

#include "lib/text/strings.h"

namespace allot::cgroups {
namespace {

// The kernel writes a blank or a backslash in a path as three octal digits.
std::string unescape(std::string_view text) {
  std::string path;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 3 < text.size()) {
      path += static_cast<char>((text[i + 1] - '0') * 64 + (text[i + 2] - '0') * 8 +
                                (text[i + 3] - '0'));
      i += 3;
    } else {
      path += text[i];
    }
  }
  return path;
}

bool has_controller(std::string_view list, std::string_view controller) {
  return std::ranges::count(split(list, ","), controller) > 0;
}

// The mounts of the hierarchy that has `controller`: a v1 hierarchy if one has it, otherwise v2.
// Mounts under /sys/fs/cgroup come first, then shorter mount points. Among mounts on the same
// point, the latest comes first, because it hides the others.
std::vector<const Mount*> mounts_of(const std::vector<Mount>& mounts, std::string_view controller) {
  std::vector<const Mount*> legacy;
  std::vector<const Mount*> unified;
  for (const Mount& mount : mounts) {
    if (mount.type == "cgroup" && has_controller(mount.options, controller))
      legacy.push_back(&mount);
    if (mount.type == "cgroup2") unified.push_back(&mount);
  }
  auto& found = legacy.empty() ? unified : legacy;
  std::ranges::reverse(found);
  std::ranges::stable_sort(found, {}, [](const Mount* mount) {
    return std::pair{!mount->point.starts_with("/sys/fs/cgroup"), mount->point.size()};
  });
  return found;
}

}  // namespace

std::vector<Mount> parse_mountinfo(std::string_view text) {
  constexpr std::ptrdiff_t kFixedFields = 6;
  std::vector<Mount> mounts;
  for (const std::string_view line : split(text, "\n")) {
    const auto fields = split(line, " ");
    if (std::ssize(fields) < kFixedFields) continue;
    const auto dash = std::find(fields.begin() + kFixedFields, fields.end(), "-");
    if (fields.end() - dash < 3) continue;
    mounts.push_back({unescape(fields[3]), unescape(fields[4]), std::string(dash[1]),
                      std::string(fields.back())});
  }
  return mounts;
}

std::optional<CgroupLocation> find_hierarchy(const std::vector<Mount>& mounts,
                                             std::string_view controller) {
  const auto found = mounts_of(mounts, controller);
  if (found.empty()) return std::nullopt;
  return CgroupLocation{found[0]->point, ""};
}

std::optional<std::string> cgroup_of(std::string_view proc_cgroup, std::string_view controller) {
  std::optional<std::string> unified;
  for (const std::string_view line : split(proc_cgroup, "\n")) {
    const auto id = cut(line, ':');
    const auto entry = id ? cut(id->second, ':') : std::nullopt;
    if (!entry) continue;
    if (has_controller(entry->first, controller)) return std::string(entry->second);
    if (entry->first.empty()) unified = entry->second;
  }
  return unified;
}

std::optional<CgroupLocation> locate_cgroup(const std::vector<Mount>& mounts,
                                            std::string_view controller, std::string_view path) {
  const auto parts = split(path, "/");
  for (const Mount* mount : mounts_of(mounts, controller)) {
    const auto root = split(mount->root, "/");
    const auto [unmatched, below] = std::ranges::mismatch(root, parts);
    if (unmatched != root.end() || std::find(below, parts.end(), "..") != parts.end()) continue;
    CgroupLocation place{mount->point, ""};
    for (auto part = below; part != parts.end(); ++part) place.path.append("/").append(*part);
    return place;
  }
  return std::nullopt;
}

}  // namespace allot::cgroups
