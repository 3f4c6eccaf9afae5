#pragma once

#include "lib/errors/error.h"
#include "resources/conditions.h"
#include "resources/resource.h"

// The admission rule: whether a node takes one more workload. The agent applies it to each start,
// and the hub's scheduler applies its two halves, free_amount and closed_reason, to each node.
namespace allot::inline resources {

// A workload of this priority or higher is never evicted, as in kubelet.
inline constexpr std::int32_t kCriticalPriority = 2'000'000'000;

// All that admission needs to know of a node.
struct Availability {
  Resources allocatable{};
  // The requests of the admitted workloads, with pods=1 for each, plus `unowned_memory`.
  Resources requested{};
  Pressures pressures{};
  // Memory in the workload slice that belongs to no running workload, and what holds it, if known.
  Amount unowned_memory{};
  std::string unowned_holder{};

  // The same node once all its workloads have ended.
  Availability emptied() const {
    return {allocatable, {{kMemory, unowned_memory}}, pressures, unowned_memory, unowned_holder};
  }
};

// Such as "600Mi of memory belongs to no running workload; HOLDER".
std::string describe_unowned(Amount memory, const std::string& holder);

// Allocatable less requested, for the resource `name`. A node has none of a resource that it does
// not list, except for pods, which are then unlimited.
Amount free_amount(const Resources& allocatable, const Resources& requested,
                   const std::string& name);

// Why the node refuses this workload however much is free, or nothing. It refuses all work if its
// allocatable cpu, memory or pid is zero. Below kCriticalPriority, it also refuses all work under
// DiskPressure or PIDPressure, and work that requests no memory under MemoryPressure.
std::optional<std::string> closed_reason(const Resources& allocatable, const Pressures& pressures,
                                         const Resources& requests, std::int32_t priority = 0);

// Why the node does not admit a workload, or nothing if it does.
std::optional<std::string> admission_refusal(const Availability& node, const Resources& requests,
                                             std::int32_t priority = 0);

// The resources that other workloads would have to give up for this one to be admitted. There are
// none if even an empty node would refuse it.
std::set<std::string> short_resources(const Availability& node, const Resources& requests,
                                      std::int32_t priority = 0);

// The Error for a workload that is not admitted.
struct NoRoom : Error {
  NoRoom(const std::string& name, const std::string& why, std::set<std::string> lacking = {})
      : Error(ErrorKind::kNoRoom, fmt::format("no room for {}: {}", name, why)),
        short_of(std::move(lacking)) {}
  std::set<std::string> short_of;  // as short_resources gives them
};

}  // namespace allot::inline resources
