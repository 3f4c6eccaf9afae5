#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Finds a process's cgroup in the filesystem, from the text of its mountinfo and cgroup files.
namespace allot::cgroups {

struct Mount {
  std::string root;   // the part of the filesystem that is mounted
  std::string point;  // the mount point
  std::string type;
  std::string options;  // the superblock's, which name a v1 hierarchy's controllers
};

// Lines that are not mounts are skipped.
std::vector<Mount> parse_mountinfo(std::string_view text);

struct CgroupLocation {
  std::string mount_point;
  std::string path;  // below the mount point, such as "/a/b"; "" for the mount point itself
};

// The top of the visible tree that holds `controller`.
std::optional<CgroupLocation> find_hierarchy(const std::vector<Mount>& mounts,
                                             std::string_view controller);

// The process's path in the hierarchy that holds `controller`, from /proc/PID/cgroup.
std::optional<std::string> cgroup_of(std::string_view proc_cgroup, std::string_view controller);

// Where the cgroup at `path` can be seen; nothing if it lies outside every mount.
std::optional<CgroupLocation> locate_cgroup(const std::vector<Mount>& mounts,
                                            std::string_view controller, std::string_view path);

}  // namespace allot::cgroups
