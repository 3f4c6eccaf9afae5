#include "agent/eviction/shortage_reporter.h"

#include <sys/stat.h>

#include "cgroups/mounts.h"
#include "lib/files/files.h"
#include "lib/files/tree.h"
#include "lib/log/log.h"

namespace allot::agent {
namespace {

// A shortage that comes and goes gets an event no more often than this.
constexpr Duration kLeastBetweenEvents = std::chrono::seconds{30};
// After this long, a search returns the largest that it has found so far.
constexpr Duration kLongestSearch = std::chrono::seconds{8};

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

std::vector<cgroups::Mount> mounts_of(const cgroups::Machine& machine) {
  return cgroups::parse_mountinfo(
      read_if_present(machine.path("/proc/self/mountinfo")).value_or(""));
}

std::optional<dev_t> device_of(const std::string& path) {
  struct stat entry {};
  return ::stat(path.c_str(), &entry) == 0 ? std::optional{entry.st_dev} : std::nullopt;
}

// Describes the largest file on the state directory's filesystem, or with `by_count` the folder
// that has the most entries.
std::string describe_files(const cgroups::Machine& machine, const std::string& state_dir,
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

// Finds what uses a resource when the workloads do not, and returns a clause for an event's
// message, such as "the largest consumer outside allot.slice is a.service, with 1Gi", or "". It may
// walk directory trees, so it must not run on the event loop.
std::string describe_consumer(const cgroups::Machine& machine, const std::string& slice,
                              const std::string& state_dir, const std::string& resource) {
  if (resource == kStorage || resource == kInodes) {
    return describe_files(machine, state_dir, resource == kInodes);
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

// The same for memory that is charged to the slice and belongs to no running workload.
std::string describe_unowned(const cgroups::Machine& machine, Amount unowned) {
  const auto tmpfs = fullest_tmpfs(machine);
  return fmt::format("{} of it belongs to no running workload, as files left in tmpfs do{}",
                     format_rounded(kMemory, unowned),
                     tmpfs.second < unowned.percent(10) ? "" : "; " + describe_tmpfs(tmpfs));
}

}  // namespace

void ShortageReporter::report(const EvictionDecision& decision, Amount unowned) {
  const ThresholdMet& met = decision.met;
  Shortage& shortage = shortages_[met.key()];
  if (shortage.has_event) return;
  api::Event event = make_event(decision, api::kShortage, clock_.wall_time());
  if (!std::exchange(shortage.is_present, true)) {
    shortage.condition = met.condition();
    shortage.message = event.message();
    on_change_();
  }
  if (shortage.last_event_at && clock_.now() - *shortage.last_event_at < kLeastBetweenEvents)
    return;
  shortage.has_event = true;
  shortage.last_event_at = clock_.now();

  const auto find_cause = [&stats = stats_, met, unowned, slice = stats_.target().slice] {
    if (met.scope == Scope::kMachine)
      return describe_consumer(stats.machine(), slice, stats.state_dir(), met.resource);
    return met.resource == kMemory && unowned >= 16_MiB ? describe_unowned(stats.machine(), unowned)
                                                        : "";
  };
  // The event is added even if the search fails.
  const auto add_event = [this, event, &shortage](const Outcome& error, const std::string& cause) {
    if (error) log(Severity::kError, error->what());
    api::Event whole = event;
    if (!cause.empty()) whole.mutable_message()->append("; " + cause);
    shortage.message = whole.message();
    events_.add(whole);
    on_change_();
  };
  searcher_.compute(find_cause, add_event, met.key());
}

void ShortageReporter::end_all_but(const std::vector<ThresholdMet>& still_met) {
  for (auto& [key, shortage] : shortages_) {
    if (std::ranges::count(still_met, key, &ThresholdMet::key) > 0) continue;
    shortage.is_present = shortage.has_event = false;
  }
}

std::string ShortageReporter::explain(ConditionType condition, const EvictionPolicy& policy) const {
  for (const auto& [key, shortage] : shortages_) {
    if (shortage.is_present && shortage.condition == condition) return shortage.message;
  }
  for (const ThresholdMet& met : policy.thresholds_met()) {
    if (met.soft && met.condition() == condition)
      return met.signal + " is below its soft threshold";
  }
  return fmt::format("a threshold was met within the last {}; see 'allot events'",
                     format_duration(policy.rules().settings.transition));
}

}  // namespace allot::agent
