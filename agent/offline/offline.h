#pragma once

#include "api/agent_paths.h"
#include "api/fields.h"

// What the `allot` command does with the agent's code while no agent need be running. This is the
// only header under agent/ that cli/ may include.
namespace allot::agent {

// The flags that give a node's settings, as allotd takes them.
std::vector<Flag> explain_flags();

// The status that the settings in `arguments` would give. It is for a machine with the `described`
// capacity, if there is one, and otherwise for this machine.
api::NodeStatus explain(const Arguments& arguments, const std::optional<Resources>& described);
// The same result as a KubeletConfiguration, under which kubelet reports the same allocatable.
std::string explain_for_kubelet(const Arguments& arguments,
                                const std::optional<Resources>& described);

// Reads "zone=a,size=large" as the setting nodeLabels does. `flag` is named in errors.
api::Labels parse_node_labels(const std::string& text, const std::string& flag);

// Removes the MemoryHigh that a dead agent left, which would throttle the slice while no agent is
// there to evict. Does nothing if an agent is running.
void lift_tripwires(const api::AgentPaths& paths);
// Gives every property that the agent set its earlier value, and deletes the agent's stored
// settings, its bookings from Admit calls and its status file. No workload stops. Returns the units
// that were changed.
std::vector<std::string> reset_limits(const api::AgentPaths& paths);

}  // namespace allot::agent
