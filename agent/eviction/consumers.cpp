#include "agent/eviction/consumers.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include "agent/workloads/workload.h"
#include "cgroups/mounts.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/files/tree.h"
#include "lib/text/strings.h"

namespace allot::agent {
namespace {

// After this long, a search returns the largest that it has found so far.
constexpr Duration kLongestSearch = std::chrono::seconds{8};

// Less shared memory than this is not worth a search for its holder.
constexpr Amount kLeastNamed = 8_MiB;

struct SearchResult {
  std::string largest_file;
  Amount largest_bytes;
  std::string fullest_folder;
  Amount most_entries;
};

SearchResult search(const std::vector<std::string>& roots) {
  const Instant deadline = monotonic_now() + kLongestSearch;
  SearchResult found;
  std::vector<std::pair<std::string, Amount>> open;  // the current folder and its parents
  for (const std::string& root : roots) {
    walk_tree(root, [&](const TreeEntry& entry) {
      if (Amount{entry.bytes} > found.largest_bytes) {
        found.largest_file = fmt::format("{}/{}", entry.folder, entry.name);
        found.largest_bytes = Amount{entry.bytes};
      }
      while (!open.empty() && !entry.folder.starts_with(open.back().first)) open.pop_back();
      if (open.empty() || open.back().first != entry.folder) open.emplace_back(entry.folder, 0);
      if ((open.back().second += Amount{1}) > found.most_entries) {
        std::tie(found.fullest_folder, found.most_entries) = open.back();
      }
      return monotonic_now() < deadline;
    });
  }
  return found;
}

std::optional<dev_t> device_of(const std::string& path) {
  struct stat entry {};
  return ::stat(path.c_str(), &entry) == 0 ? std::optional{entry.st_dev} : std::nullopt;
}

// Describes the largest file on the state directory's filesystem, or with `by_count` the folder
// that has the most entries.
std::string describe_files(const cgroups::Machine& machine, const std::string& state_dir,
                           bool by_count) {
  const auto mounts = machine.mounts();
  std::string type;
  std::size_t longest = 0;
  for (const cgroups::Mount& mount : mounts) {
    if (state_dir.starts_with(mount.point) && mount.point.size() >= longest) {
      longest = mount.point.size();
      type = mount.type;
    }
  }
  // Mounts of other filesystem types are not even passed to stat, which would hang on a dead
  // network mount.
  const auto device = device_of(state_dir);
  std::vector<std::string> roots;
  for (const char* likely : {"/var", "/tmp", "/home"}) {
    if (machine.is_real() && device_of(likely) == device) roots.emplace_back(likely);
  }
  for (const cgroups::Mount& mount : mounts) {
    if (mount.type == type && device_of(mount.point) == device) roots.push_back(mount.point);
  }
  const SearchResult found = search(roots);
  if (found.largest_file.empty() && found.fullest_folder.empty()) return "";
  return by_count ? fmt::format("the fullest folder found is {}, with {} entries",
                                quote(found.fullest_folder), found.most_entries.count())
                  : fmt::format("the largest file found is {}, with {}", quote(found.largest_file),
                                format_rounded(kStorage, found.largest_bytes));
}

// The fullest tmpfs, and how much it holds.
std::pair<std::string, Amount> fullest_tmpfs(const cgroups::Machine& machine) {
  std::pair<std::string, Amount> fullest;
  for (const cgroups::Mount& mount : machine.mounts()) {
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

// The SysV shared memory segments that no process has attached.
struct UnattachedSegments {
  Amount bytes;
  int count = 0;
  std::int64_t largest_id = 0;
  Amount largest_bytes;
};

UnattachedSegments unattached_segments(const cgroups::Machine& machine) {
  constexpr std::size_t kId = 1, kAttached = 6, kResident = 14, kSwapped = 15;  // the columns
  UnattachedSegments found;
  const std::string table = read_if_present(machine.path("/proc/sysvipc/shm")).value_or("");
  for (const std::string_view line : split(table, "\n")) {
    const auto columns = split(line, " ");
    if (columns.size() <= kSwapped || columns[kAttached] != "0") continue;
    const auto number = [&](std::size_t at) {
      return to_number<std::int64_t>(columns[at]).value_or(0);
    };
    const Amount bytes = Amount{number(kResident)} + Amount{number(kSwapped)};
    found.bytes += bytes;
    ++found.count;
    if (bytes <= found.largest_bytes) continue;
    found.largest_id = number(kId);
    found.largest_bytes = bytes;
  }
  return found;
}

std::string describe_segments(const UnattachedSegments& segments) {
  std::string largest = fmt::format(
      "SysV shared memory segment {0}, which no process has attached, holds {1} ('ipcrm -m {0}' "
      "frees it)",
      segments.largest_id, format_rounded(kMemory, segments.largest_bytes));
  if (segments.count == 1) return largest;
  return fmt::format("{}, and {} such segments hold {}", largest, segments.count,
                     format_rounded(kMemory, segments.bytes));
}

}  // namespace

std::string describe_consumer(const cgroups::Machine& machine, const std::string& slice,
                              const std::string& state_dir, const std::string& resource) {
  if (resource == kStorage || resource == kInodes) {
    return describe_files(machine, state_dir, resource == kInodes);
  }
  const auto units = cgroups::consumers_outside(machine, slice, resource);
  if (resource == kMemory) {
    const Amount largest = units.empty() ? Amount{} : units[0].usage;
    const auto tmpfs = fullest_tmpfs(machine);
    const UnattachedSegments segments = unattached_segments(machine);
    if (segments.bytes > std::max(largest, tmpfs.second)) return describe_segments(segments);
    if (tmpfs.second > largest) return describe_tmpfs(tmpfs);
  }
  if (units.empty()) return "";
  return fmt::format("the largest consumer outside {} is {}, with {}", name_of(slice),
                     quote(units[0].unit), format_rounded(resource, units[0].usage));
}

std::string describe_shared_memory(const cgroups::Machine& machine, Amount amount) {
  if (amount < kLeastNamed) return "";
  const Amount least = amount.percent(25);
  std::vector<std::string> clauses;
  if (const auto segments = unattached_segments(machine); segments.bytes > least)
    clauses.push_back(describe_segments(segments));
  if (const auto tmpfs = fullest_tmpfs(machine); tmpfs.second > least)
    clauses.push_back(describe_tmpfs(tmpfs));
  return fmt::format("{}", fmt::join(clauses, "; "));
}

}  // namespace allot::agent
