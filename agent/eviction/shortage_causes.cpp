#include "agent/eviction/shortage_causes.h"

#include <sys/stat.h>

#include "agent/workloads/workload.h"
#include "cgroups/mounts.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/files/tree.h"

namespace allot::agent {
namespace {

// A search that has found nothing better by then names the best so far.
constexpr Duration kLongestSearch = std::chrono::seconds{8};

struct Hoard {
  std::string largest_file;
  Amount largest_bytes;
  std::string fullest_folder;
  Amount most_entries;
};

Hoard search(const std::vector<std::string>& tops) {
  const Instant deadline = monotonic_now() + kLongestSearch;
  Hoard hoard;
  std::vector<std::pair<std::string, Amount>> open;  // the folders on the way down
  for (const std::string& top : tops) {
    walk_tree(top, [&](const TreeEntry& entry) {
      if (Amount{entry.bytes} > hoard.largest_bytes) {
        hoard.largest_file = fmt::format("{}/{}", entry.folder, entry.name);
        hoard.largest_bytes = Amount{entry.bytes};
      }
      while (!open.empty() && !entry.folder.starts_with(open.back().first)) open.pop_back();
      if (open.empty() || open.back().first != entry.folder) open.emplace_back(entry.folder, 0);
      if ((open.back().second += Amount{1}) > hoard.most_entries) {
        std::tie(hoard.fullest_folder, hoard.most_entries) = open.back();
      }
      return monotonic_now() < deadline;
    });
  }
  return hoard;
}

std::vector<cgroups::Mount> mounts_of(const cgroups::Machine& machine) {
  return cgroups::parse_mountinfo(
      read_if_present(machine.path("/proc/self/mountinfo")).value_or(""));
}

std::optional<dev_t> device_of(const std::string& path) {
  struct stat entry {};
  return ::stat(path.c_str(), &entry) == 0 ? std::optional{entry.st_dev} : std::nullopt;
}

std::string name_files(const cgroups::Machine& machine, const std::string& state_dir,
                       bool by_count) {
  const auto mounts = mounts_of(machine);
  std::string type;
  std::size_t longest = 0;
  for (const cgroups::Mount& mount : mounts) {
    if (state_dir.starts_with(mount.point) && mount.point.size() >= longest) {
      longest = mount.point.size();
      type = mount.type;
    }
  }
  // Other types are not even looked at: a dead network mount would hang the search.
  const auto device = device_of(state_dir);
  std::vector<std::string> tops;
  for (const char* likely : {"/var", "/tmp", "/home"}) {
    if (machine.is_real() && device_of(likely) == device) tops.emplace_back(likely);
  }
  for (const cgroups::Mount& mount : mounts) {
    if (mount.type == type && device_of(mount.point) == device) tops.push_back(mount.point);
  }
  const Hoard hoard = search(tops);
  if (hoard.largest_file.empty() && hoard.fullest_folder.empty()) return "";
  return by_count ? fmt::format("the fullest folder found is {}, with {} entries",
                                quote(hoard.fullest_folder), hoard.most_entries.count())
                  : fmt::format("the largest file found is {}, with {}", quote(hoard.largest_file),
                                format_rounded(kStorage, hoard.largest_bytes));
}

// The fullest tmpfs, and how much it holds.
std::pair<std::string, Amount> fullest_tmpfs(const cgroups::Machine& machine) {
  std::pair<std::string, Amount> fullest;
  for (const cgroups::Mount& mount : mounts_of(machine)) {
    if (mount.type != "tmpfs" || !machine.is_real()) continue;
    const cgroups::DiskSpace space = cgroups::measure_disk(mount.point);
    const Amount used = space.bytes - space.bytes_available;
    if (used > fullest.second) fullest = {mount.point, used};
  }
  return fullest;
}

std::string describe_tmpfs(const std::pair<std::string, Amount>& tmpfs) {
  return fmt::format("the tmpfs at {} holds {}, its largest file being {}", quote(tmpfs.first),
                     format_rounded(kMemory, tmpfs.second),
                     quote(search({tmpfs.first}).largest_file));
}

}  // namespace

std::string name_consumer(const cgroups::Machine& machine, const std::string& slice,
                          const std::string& state_dir, const std::string& resource) {
  if (resource == kStorage || resource == kInodes) {
    return name_files(machine, state_dir, resource == kInodes);
  }
  const auto units = cgroups::consumers_outside(machine, slice, resource);
  if (resource == kMemory) {
    const auto tmpfs = fullest_tmpfs(machine);
    if (tmpfs.second > (units.empty() ? Amount{} : units[0].usage)) return describe_tmpfs(tmpfs);
  }
  if (units.empty()) return "";
  return fmt::format("the largest consumer outside {} is {}, with {}", name_of(slice),
                     quote(units[0].unit), format_rounded(resource, units[0].usage));
}

std::string name_leftovers(const cgroups::Machine& machine, Amount unowned) {
  const auto tmpfs = fullest_tmpfs(machine);
  return fmt::format("{} of it belongs to no running workload, as files left in tmpfs do{}",
                     format_rounded(kMemory, unowned),
                     tmpfs.second < unowned.percent(10) ? "" : "; " + describe_tmpfs(tmpfs));
}

}  // namespace allot::agent
