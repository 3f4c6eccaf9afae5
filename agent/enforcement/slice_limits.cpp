#include "agent/enforcement/slice_limits.h"

#include "agent/enforcement/shrink.h"
#include "systemd/unit_files.h"

namespace allot::agent {
namespace {

constexpr Amount kLightestWeight{1};
constexpr Amount kHeaviestWeight{10'000};
// systemd 252 keeps a quota in whole percents across a daemon-reload.
constexpr Amount kQuotaStep = 10_mcpu;

std::string top_level(const std::string& cgroup) { return cgroup.substr(0, cgroup.find('/', 1)); }

// Whether memory has room between allocatable and the limit, in which to evict.
bool has_tripwire(const Settings& settings, const Allocation& allocation) {
  const auto memory = allocation.shares.find(kMemory);
  return !settings.eviction.dry_run && memory != allocation.shares.end() &&
         memory->second.allocatable.value < memory->second.limit;
}

class Planner {
 public:
  Planner(const Settings& settings, const Allocation& allocation, Amount system_weight)
      : settings_(settings), allocation_(allocation), system_weight_(system_weight) {}

  SliceLimits plan() && {
    const auto& enforced = settings_.enforce.value;
    if (enforced.empty()) return {};
    const Share& cpu = share(kCpu);
    system_cpu_ = cpu.capacity.value - cpu.limit;
    const std::string& runtime = settings_.kube_reserved_cgroup.value;
    if (weighs("kube-reserved", runtime)) system_cpu_ = system_cpu_ - cpu.deducted(kReserved);

    if (enforced.contains("pods")) plan_workloads();
    plan_reserved("system-reserved", settings_.system_reserved_cgroup.value, kSystemReserved);
    plan_reserved("kube-reserved", runtime, kReserved);
    const Share& memory = share(kMemory);
    limits_[kSystemCgroup][Property::kMemoryMin] = {
        std::max(memory.deducted(kSystemReserved) + memory.deducted(kReserved), kAgentMemoryMin)};
    return std::move(limits_);
  }

 private:
  const Share& share(const char* name) const {
    static const Share absent;
    const auto found = allocation_.shares.find(name);
    return found == allocation_.shares.end() ? absent : found->second;
  }

  // Weights compare only among siblings, and system.slice keeps its own.
  bool weighs(const std::string& value, const std::string& cgroup) const {
    const auto& enforced = settings_.enforce.value;
    return (enforced.contains(value) || enforced.contains(value + "-compressible")) &&
           cgroup == top_level(cgroup) && cgroup != kSystemCgroup;
  }

  // With no CPU set aside there is no line to draw, and the heaviest weight would starve sshd.
  void weigh(const std::string& cgroup, Amount cpu) {
    if (system_cpu_.is_zero() || cpu.is_zero()) return;
    limits_[cgroup][Property::kCpuWeight] = {std::clamp(
        system_weight_.scaled(cpu.count(), system_cpu_.count()), kLightestWeight, kHeaviestWeight)};
  }

  // A figure of zero only closes admission, so it sets no quota and no task limit.
  void plan_workloads() {
    const std::string cgroup = systemd::slice_cgroup(settings_.workload_slice.value);
    Limits& slice = limits_[cgroup];
    if (allocation_.shares.contains(kMemory)) {
      slice[Property::kMemoryMax] = {std::max(share(kMemory).limit, kLeastMemory)};
    }
    if (has_tripwire(settings_, allocation_)) {
      slice[Property::kMemoryHigh] = {std::max(share(kMemory).allocatable.value, kLeastMemory)};
    }
    if (settings_.workload_swap || settings_.workload_slice.value == kDefaultSlice) {
      slice[Property::kMemorySwapMax] = {settings_.workload_swap.value_or(Amount{})};
    }
    if (!share(kPid).limit.is_zero()) slice[Property::kTasksMax] = {share(kPid).limit};
    const Share& cpu = share(kCpu);
    if (cpu.is_explicit() && !cpu.limit.is_zero()) {
      slice[Property::kCpuQuota] = {std::max(cpu.limit.rounded_down_to(kQuotaStep), kQuotaStep)};
    }
    if (!allocation_.workload_cpus.empty()) {
      slice[Property::kAllowedCpus] = {.cpus = allocation_.workload_cpus};
    }
    weigh(top_level(cgroup), cpu.limit);
  }

  void plan_reserved(const std::string& value, const std::string& cgroup, const char* deduction) {
    const auto& enforced = settings_.enforce.value;
    if (!enforced.contains(value) && !enforced.contains(value + "-compressible")) return;
    Limits& unit = limits_[cgroup];
    if (weighs(value, cgroup)) weigh(cgroup, share(kCpu).deducted(deduction));
    if (!enforced.contains(value)) return;
    for (const auto& [name, property] :
         {std::pair{kMemory, Property::kMemoryMax}, std::pair{kPid, Property::kTasksMax}}) {
      const Amount ceiling = share(name).deducted(deduction);
      // Both reservations may name one cgroup.
      if (!ceiling.is_zero()) unit[property].amount += ceiling;
    }
  }

  const Settings& settings_;
  const Allocation& allocation_;
  Amount system_weight_;
  Amount system_cpu_;  // what system.slice's weight stands for
  SliceLimits limits_;
};

}  // namespace

SliceLimits goal_limits(const Settings& settings, const Allocation& allocation,
                        Amount system_weight) {
  return Planner{settings, allocation, system_weight}.plan();
}

}  // namespace allot::agent
