#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "agent/workloads/protection.h"
#include "cgroups/machine.h"

namespace allot::agent {

// Less memory than this without an owner is the ordinary remains of work that has ended.
inline constexpr Amount kLeastUnowned = 16_MiB;

// Whether a scan reads only the requests, or measures usage too.
enum class Detail { kRequests, kUsage };

struct SliceContents {
  std::vector<Workload> workloads{};
  // Page cache that a MemoryMin keeps from being reclaimed. Nothing if no MemoryMin is in effect.
  std::optional<Amount> pinned_cache{};
  // The first error in reading a cgroup. That cgroup's workloads have no usage, and those that no
  // earlier scan has found are missing.
  std::optional<std::string> read_error{};
};

// Lists the workloads below a cgroup, whether allot or something else started them.
class WorkloadLister {
 public:
  // During a scan, `on_folder` is called with each folder in which a new workload could appear.
  WorkloadLister(cgroups::Machine machine, std::string cgroup,
                 std::function<void(const std::string&)> on_folder = nullptr);

  // Throws only if the slice itself cannot be listed. A cgroup that cannot be read hides no other.
  SliceContents scan(Detail detail);

 private:
  using RequestsById = std::unordered_map<std::uint64_t, Requests>;

  // The place of a cgroup in the tree.
  struct Place {
    std::string path;
    int depth = 0;
    std::optional<uid_t> user{};  // whose manager it is below
    bool inherits_min = false;    // a MemoryMin reaches its parent
  };

  void read_children(const Place& place, CgroupNode& node);
  std::optional<CgroupNode> read_child(const Place& place);
  CgroupNode read_branch(Place place, std::optional<uid_t> manager);
  std::optional<CgroupNode> read_workload(const Place& place);
  // Runs `read`, and returns whether it succeeded.
  bool note_error(const std::function<void()>& read);
  void keep_unreadable(const std::string& path, CgroupNode& parent);

  cgroups::Machine machine_;
  std::string cgroup_;
  std::function<void(const std::string&)> on_folder_;
  // The requests of the units that allot started, by cgroup id. They never change, so each unit
  // file is read only once.
  RequestsById cached_requests_;
  std::vector<Workload> last_found_;  // by the last scan, without their usage
  // The state of the scan in progress.
  Detail detail_ = Detail::kRequests;
  RequestsById next_cached_requests_;
  std::optional<std::string> read_error_;
  std::vector<Workload> unreadable_;  // those that it could not read, as they were last read
};

// The sum of the workloads' requests, with one "pods" for each workload or replica.
Resources total_requests(const std::vector<Workload>& workloads);
Amount total_usage(const std::vector<Workload>& workloads, const std::string& resource);
// How much of the `measured` memory without an owner is counted and reported. If the scan could not
// read some workload, that one's memory seems to have no owner, so the figure may not rise.
Amount counted_as_unowned(Amount measured, bool is_scan_whole, Amount counted_before);

}  // namespace allot::agent
