#pragma once

#include <set>
#include <string>

// The conditions of a node's status, and the reasons that they give. Users see these names.
namespace allot::inline resources {

struct ConditionType {
  std::string_view name;
  auto operator<=>(const ConditionType& other) const = default;
};

struct Reason {
  std::string_view name;
  auto operator<=>(const Reason& other) const = default;
};

// Why a condition is not in its healthy state.
struct ConditionReason {
  Reason reason;
  std::string message;
};

// Those of MemoryPressure, DiskPressure and PIDPressure that are true.
using Pressures = std::set<ConditionType>;

inline constexpr ConditionType kReady{"Ready"}, kEnforced{"Enforced"},
    kOvercommitted{"Overcommitted"}, kSettingsValid{"SettingsValid"};
inline constexpr ConditionType kMemoryPressure{"MemoryPressure"}, kDiskPressure{"DiskPressure"},
    kPidPressure{"PIDPressure"};
// Whether the agent can measure every workload and end its victims, and whether all that is not a
// workload fits within the memory that is kept from the workloads.
inline constexpr ConditionType kEvictionWorking{"EvictionWorking"},
    kReservationSufficient{"ReservationSufficient"};
// Whether each of the agent's connections and reporters works. SourceFollowed is about the file or
// URL in allocatableFrom.
inline constexpr ConditionType kSourceFollowed{"SourceFollowed"}, kHubConnected{"HubConnected"},
    kStatusFileWritten{"StatusFileWritten"}, kMetricsServed{"MetricsServed"},
    kMetricsWritten{"MetricsWritten"}, kKubernetesReported{"KubernetesReported"};

namespace reasons {

// Why a node is not Ready. The hub gives the last three.
inline constexpr Reason kAgentStopped{"AgentStopped"}, kAgentSilent{"AgentSilent"},
    kReadingFailed{"ReadingFailed"}, kNoLongerReported{"NoLongerReported"}, kLost{"Lost"},
    kSilent{"Silent"}, kJoining{"Joining"};
// Why an agent does not try to enforce.
inline constexpr Reason kReportOnly{"ReportOnly"}, kNoSystemd{"NoSystemd"},
    kNoCgroupV2{"NoCgroupV2"}, kNotRoot{"NotRoot"}, kKubeletRunning{"KubeletRunning"},
    kSystemdTooOld{"SystemdTooOld"}, kExplained{"Explained"};
// Why the limits that the agent wants are not in effect in the kernel.
inline constexpr Reason kApplying{"Applying"}, kShrinking{"Shrinking"},
    kCgroupMissing{"CgroupMissing"}, kSystemdRefused{"SystemdRefused"}, kNotInKernel{"NotInKernel"},
    kNotSaved{"NotSaved"}, kTripwireLifted{"TripwireLifted"};
// Why EvictionWorking or ReservationSufficient is false. kReadingFailed is a reason too.
inline constexpr Reason kWorkloadUnreadable{"WorkloadUnreadable"}, kVictimStuck{"VictimStuck"},
    kReservationTooSmall{"ReservationTooSmall"};
// Why a node is Overcommitted or under pressure.
inline constexpr Reason kRequestsExceedAllocatable{"RequestsExceedAllocatable"},
    kUsageExceedsAllocatable{"UsageExceedsAllocatable"}, kThresholdMet{"ThresholdMet"};
// What is wrong with the settings, or with an outer agent, a hub or a reporter.
inline constexpr Reason kRefused{"Refused"}, kCapacityFell{"CapacityFell"},
    kUnreachable{"Unreachable"}, kNoReplyYet{"NotHeardYet"}, kNotJoined{"NotJoined"},
    kNotTriedYet{"NotTriedYet"}, kCannotStart{"CannotStart"}, kFailing{"Failing"};

}  // namespace reasons

}  // namespace allot::inline resources
