#pragma once

#include "agent/config/settings.h"
#include "api/agent_paths.h"
#include "cgroups/machine.h"
#include "resources/conditions.h"

namespace allot::agent {

// The machine that the agent runs on, and what this process may do to it.
struct Host {
  static Host detect(const api::AgentPaths& paths);
  // Why this process can set no limits here, whatever the settings say.
  std::optional<ConditionReason> inability() const;

  cgroups::Machine machine;
  bool is_root = false;
  bool is_read_only = false;  // it was started with --root
};

// Checks that the host and the settings allow enforcing, and that kubelet is not doing it.
class Prerequisites {
 public:
  explicit Prerequisites(const Host& host) : host_(host) {}

  // Why nothing is to be enforced, if that is so.
  std::optional<ConditionReason> first_unmet(const Settings& settings, Instant now);
  // Refuses a workload slice that a running kubelet owns.
  void check_slice(const Settings& settings, Instant now);

 private:
  bool kubelet_runs(Instant now);

  const Host& host_;
  std::optional<pid_t> kubelet_;
  std::optional<Instant> kubelet_seen_at_;
};

}  // namespace allot::agent
