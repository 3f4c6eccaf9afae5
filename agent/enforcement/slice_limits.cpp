#include "agent/enforcement/slice_limits.h"

#include "agent/enforcement/shrink.h"
#include "systemd/unit_files.h"

namespace allot::agent {
namespace {

constexpr Amount kLightestWeight{1};
constexpr Amount kHeaviestWeight{10'000};
// systemd 252 rounds CPUQuota to a whole percent at a daemon-reload.
constexpr Amount kQuotaStep = 10_mcpu;

std::string top_level(const std::string& cgroup) { return cgroup.substr(0, cgroup.find('/', 1)); }

class GoalBuilder {
 public:
  GoalBuilder(const Settings& settings, const Breakdown& breakdown, Amount system_weight)
      : settings_(settings), breakdown_(breakdown), system_weight_(system_weight) {}

  SliceLimits build() && {
    if (enforced_.empty()) return {};
    const Share& cpu = share(kCpu);
    system_cpu_ = cpu.capacity.value - cpu.limit;
    const std::string& kube_cgroup = settings_.kube_reserved_cgroup.value;
    if (gets_cpu_weight("kube-reserved", kube_cgroup))
      system_cpu_ = system_cpu_ - cpu.deducted(kReserved);

    if (enforced_.contains("pods")) add_workload_limits();
    add_reserved_limits("system-reserved", settings_.system_reserved_cgroup.value, kSystemReserved);
    add_reserved_limits("kube-reserved", kube_cgroup, kReserved);
    const Share& memory = share(kMemory);
    const Amount reserved = memory.deducted(kSystemReserved) + memory.deducted(kReserved);
    limits_[kSystemCgroup][Property::kMemoryMin] = {kAgentMemoryMin};
    if (reserved > kAgentMemoryMin) limits_[kSystemCgroup][Property::kMemoryLow] = {reserved};
    return std::move(limits_);
  }

 private:
  const Share& share(const char* name) const {
    static const Share absent;
    const auto found = breakdown_.shares.find(name);
    return found == breakdown_.shares.end() ? absent : found->second;
  }

  // Whether the cgroup of a reservation gets a CPU weight. Weights compare only among siblings, so
  // it must be a sibling of system.slice.
  bool gets_cpu_weight(const std::string& value, const std::string& cgroup) const {
    return (enforced_.contains(value) || enforced_.contains(value + "-compressible")) &&
           cgroup == top_level(cgroup) && cgroup != kSystemCgroup;
  }

  // Gives the cgroup a weight that is to system.slice's as `cpu` is to the system's reserved CPU.
  // If no CPU is reserved there is no such ratio, and the heaviest weight would starve sshd.
  void set_cpu_weight(const std::string& cgroup, Amount cpu) {
    if (system_cpu_.is_zero() || cpu.is_zero()) return;
    limits_[cgroup][Property::kCpuWeight] = {std::clamp(
        system_weight_.scaled(cpu.count(), system_cpu_.count()), kLightestWeight, kHeaviestWeight)};
  }

  // Zero allocatable cpu or pid only stops admission. It sets no CPUQuota or TasksMax, which would
  // stall the workloads that are running.
  void add_workload_limits() {
    const std::string cgroup = systemd::slice_cgroup(settings_.workload_slice.value);
    Limits& slice = limits_[cgroup];
    const Share& memory = share(kMemory);
    if (breakdown_.shares.contains(kMemory)) {
      slice[Property::kMemoryMax] = {std::max(memory.limit, kLeastMemory)};
    }
    // The tripwire needs a gap between allocatable and MemoryMax, in which allot has time to evict.
    if (!settings_.eviction.dry_run && memory.allocatable.value < memory.limit) {
      slice[Property::kMemoryHigh] = {std::max(memory.allocatable.value, kLeastMemory)};
    }
    if (settings_.workload_swap || settings_.workload_slice.value == kDefaultSlice) {
      slice[Property::kMemorySwapMax] = {settings_.workload_swap.value_or(Amount{})};
    }
    if (!share(kPid).limit.is_zero()) slice[Property::kTasksMax] = {share(kPid).limit};
    const Share& cpu = share(kCpu);
    if (cpu.is_explicit() && !cpu.limit.is_zero()) {
      slice[Property::kCpuQuota] = {std::max(cpu.limit.rounded_down_to(kQuotaStep), kQuotaStep)};
    }
    if (!breakdown_.workload_cpus.empty()) {
      slice[Property::kAllowedCpus] = {.cpus = breakdown_.workload_cpus};
    }
    set_cpu_weight(top_level(cgroup), cpu.limit);
  }

  void add_reserved_limits(const std::string& value, const std::string& cgroup,
                           const char* deduction) {
    if (!enforced_.contains(value) && !enforced_.contains(value + "-compressible")) return;
    Limits& unit = limits_[cgroup];
    if (gets_cpu_weight(value, cgroup)) set_cpu_weight(cgroup, share(kCpu).deducted(deduction));
    if (!enforced_.contains(value)) return;
    for (const auto& [name, property] :
         {std::pair{kMemory, Property::kMemoryMax}, std::pair{kPid, Property::kTasksMax}}) {
      const Amount ceiling = share(name).deducted(deduction);
      // Both reservations may name one cgroup.
      if (!ceiling.is_zero()) unit[property].amount += ceiling;
    }
  }

  const Settings& settings_;
  const Breakdown& breakdown_;
  const std::set<std::string>& enforced_ = settings_.enforce.value;
  Amount system_weight_;
  Amount system_cpu_;  // the reserved CPU that system.slice's weight corresponds to
  SliceLimits limits_;
};

}  // namespace

SliceLimits goal_limits(const Settings& settings, const Breakdown& breakdown,
                        Amount system_weight) {
  return GoalBuilder{settings, breakdown, system_weight}.build();
}

}  // namespace allot::agent
