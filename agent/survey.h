#pragma once

#include "agent/enforcement/enforcer.h"
#include "cgroups/capacity.h"
#include "settings/counted.h"
#include "settings/sources.h"

namespace allot {

// Whose view of the machine is wanted: root's is not narrowed by the cgroup that it runs in.
enum class Viewer { kThisProcess, kRoot };

// Finds out what the machine offers, and whether allot may enforce anything on it.
class Survey {
 public:
  Survey(const Places& places, Viewer viewer);

  const Machine& machine() const { return machine_; }
  // Whether this process can set systemd's limits at all.
  bool can_enforce() const { return !inability(); }
  const std::optional<std::string>& note() const { return enclosure_.note(); }

  // Inspects the workload slice, for the administrator's caps.
  Capacity capacity(const Settings& settings, Ledger& ledger, Instant now);
  // Whether the machine still offers that, caps aside. Much cheaper than a new survey.
  bool still_offers(const Capacity& known, const Settings& settings) const;
  // Why nothing is to be enforced, if that is so.
  std::optional<Shortfall> obstacle(const Settings& settings, Instant now);
  // Refuses a workload slice that a running kubelet owns.
  void check_slice(const Settings& settings, Instant now);

 private:
  std::optional<Shortfall> inability() const;
  bool kubelet_runs(Instant now);
  Amount smooth_kernel_use(Amount sample, Amount capacity, Instant now);

  Machine machine_;
  std::string state_dir_;
  bool as_root_;
  Enclosure enclosure_;
  std::optional<pid_t> kubelet_;
  std::optional<Instant> kubelet_seen_;
  std::optional<Instant> smoothed_at_;
  double kernel_average_ = 0;
  Amount kernel_reported_;
};

}  // namespace allot
