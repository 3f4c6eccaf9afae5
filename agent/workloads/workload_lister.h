#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "agent/workloads/workload.h"
#include "cgroups/machine.h"

namespace allot::agent {

// Whether a scan reads only the requests, or measures usage too.
enum class Detail { kRequests, kUsage };

// Lists the workloads below a cgroup, whether allot or something else started them.
class WorkloadLister {
 public:
  // During a scan, `on_folder` is called with each folder in which a new workload could appear.
  WorkloadLister(cgroups::Machine machine, std::string cgroup,
                 std::function<void(const std::string&)> on_folder = nullptr);

  // Throws if a reading fails, since a partial list could blame the wrong workload.
  std::vector<Workload> scan(Detail detail);

 private:
  // A user's systemd instance, user@UID.service, and the memory protection that it was given.
  struct UserManager {
    uid_t uid;
    Amount protection;
  };
  using RequestsById = std::unordered_map<std::uint64_t, Requests>;

  void scan_folder(const std::string& path, const std::optional<UserManager>& user, int depth);
  void add(const std::string& path, const std::optional<UserManager>& user);

  cgroups::Machine machine_;
  std::string cgroup_;
  std::function<void(const std::string&)> on_folder_;
  // The requests of the units that allot started, by cgroup id. They never change, so each unit
  // file is read only once.
  RequestsById cached_requests_;
  // The state of the scan in progress.
  Detail detail_ = Detail::kRequests;
  RequestsById next_cached_requests_;
  std::vector<Workload> found_;
};

// The sum of the workloads' requests, with one "pods" for each workload or replica.
Resources total_requests(const std::vector<Workload>& workloads);

}  // namespace allot::agent
