#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "agent/workloads/workload.h"
#include "cgroups/machine.h"

namespace allot::agent {

enum class Detail { kRequests, kUsage };

// Finds the workloads below a cgroup, however they got there.
class WorkloadLister {
 public:
  // `on_branch` gets each folder in which a workload may appear.
  WorkloadLister(cgroups::Machine machine, std::string cgroup,
                 std::function<void(const std::string&)> on_branch = nullptr);

  // Throws if a reading fails, since a partial list could blame the wrong workload.
  std::vector<Workload> scan(Detail detail);

 private:
  struct UserManager {
    uid_t uid;
    Amount protection;
  };
  using Bookings = std::unordered_map<std::uint64_t, Requests>;

  void scan_branch(const std::string& path, const std::optional<UserManager>& user, int depth);
  void add(const std::string& path, const std::optional<UserManager>& user);

  cgroups::Machine machine_;
  std::string cgroup_;
  std::function<void(const std::string&)> on_branch_;
  // Of `allot run` units, by cgroup id; they never change.
  Bookings bookings_;
  // The scan under way.
  Detail detail_ = Detail::kRequests;
  Bookings still_booked_;
  std::vector<Workload> found_;
};

// Their requests together, with one "pods" for each.
Resources total_requests(const std::vector<Workload>& workloads);

}  // namespace allot::agent
