#include "agent/status/node_status.h"

#include <sys/utsname.h>

#include "agent/workloads/workload_lister.h"
#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot::agent {
namespace {

void set(api::Setting& setting, const std::string& value, const std::string& source) {
  setting.set_value(value);
  setting.set_source(source);
}

std::string host_name() {
  utsname host{};
  ::uname(&host);
  return lower_case(host.nodename);
}

void describe_share(const std::string& name, const Share& share, api::Share& out) {
  const auto set_amount = [&](api::Setting* setting, const Sourced<Amount>& amount) {
    set(*setting, format_amount(name, amount.value), amount.source);
  };
  set_amount(out.mutable_capacity(), share.capacity);
  for (const Deduction& deduction : share.deductions) {
    api::Deduction& entry = *out.add_deductions();
    entry.set_name(deduction.name);
    entry.set_amount(format_amount(name, deduction.amount));
    entry.set_source(deduction.source);
    if (deduction.kind == SourceKind::kOverride) entry.set_is_override(true);
  }
  out.set_limit(format_amount(name, share.limit));
  set_amount(out.mutable_threshold(), share.threshold);
  set_amount(out.mutable_allocatable(), share.allocatable);
}

void warn_of_soft_thresholds(const Settings& settings, const Breakdown& breakdown,
                             api::NodeStatus& status) {
  const Resources capacity = breakdown.capacity();
  for (const auto& [signal, resource] :
       {std::pair{kMemoryAvailable, kMemory}, std::pair{kDiskAvailable, kStorage},
        std::pair{kPidAvailable, kPid}}) {
    const auto soft = settings.eviction.soft.find(signal);
    const auto hard = breakdown.eviction_hard.find(signal);
    if (soft == settings.eviction.soft.end() || soft->second.value.is_off() ||
        hard == breakdown.eviction_hard.end() || !capacity.contains(resource)) {
      continue;
    }
    const Amount soft_level = soft->second.value.of(capacity.at(resource));
    const Amount hard_level = hard->second.value.of(capacity.at(resource));
    if (soft_level > hard_level) continue;
    status.add_warnings(
        fmt::format("{}: the soft threshold {}<{} can never fire, since the hard one fires first, "
                    "at {}; raise it",
                    soft->second.source, signal, soft->second.value.text(),
                    format_rounded(resource, hard_level)));
  }
}

void add_warnings(const Settings& settings, const Breakdown& breakdown, api::NodeStatus& status) {
  warn_of_soft_thresholds(settings, breakdown, status);
  for (const auto* reservations : {&settings.policy.system_reserved, &settings.policy.reserved}) {
    for (const auto& [name, reserved] : *reservations) {
      const auto given = settings.policy.allocatable.find(name);
      if (given == settings.policy.allocatable.end() || reserved.kind != SourceKind::kOverride)
        continue;
      status.add_warnings(fmt::format(
          "the {} reservation from 'allot set' has no effect while allocatable is given by {}",
          name, given->second.source));
    }
  }
  const auto memory = breakdown.shares.find(kMemory);
  if (memory == breakdown.shares.end()) return;
  const Share& share = memory->second;
  if (share.allocatable.value.is_zero() && !share.is_explicit()) {
    status.add_warnings("no memory is left to allocate, so no workload is admitted; reserve less");
  } else if (share.is_explicit() && !share.allocatable.value.is_zero() &&
             share.allocatable.value < 1_MiB) {
    status.add_warnings(fmt::format("{}: allocatable memory is {} bytes; add a unit, such as Mi",
                                    share.allocatable.source, share.allocatable.value.count()));
  } else if (share.threshold.value.is_zero() && !settings.reads_kubelet) {
    status.add_warnings(
        "there is no room between allocatable memory and the limit, so the kernel picks the "
        "victim");
  }
}

api::Quantities rounded(const Resources& usage) {
  api::Quantities quantities;
  for (const auto& [name, amount] : usage) {
    if (name == kInodes) continue;
    const Amount step = name == kCpu ? 10_mcpu : name == kPid ? Amount{1} : 1_MiB;
    quantities[name] = format_amount(name, (amount + step.percent(50)).rounded_down_to(step));
  }
  return quantities;
}

}  // namespace

void describe_breakdown(const Settings& settings, const Capacity& capacity,
                        const Breakdown& breakdown, api::NodeStatus& status) {
  status.set_name(settings.node_name.empty() ? host_name() : settings.node_name);
  status.mutable_labels()->insert(settings.node_labels.begin(), settings.node_labels.end());
  *status.mutable_capacity() = api::to_quantities(breakdown.capacity());
  *status.mutable_allocatable() = api::to_quantities(breakdown.allocatable());
  for (const auto& [name, share] : breakdown.shares) {
    describe_share(name, share, (*status.mutable_shares())[name]);
  }
  set(*status.mutable_preset(), breakdown.preset.value, breakdown.preset.source);
  for (const auto& [signal, threshold] : breakdown.eviction_hard) {
    set((*status.mutable_eviction_hard())[signal], threshold.value.text(), threshold.source);
  }
  for (const auto& [signal, threshold] : settings.eviction.soft) {
    set((*status.mutable_eviction_soft())[signal], threshold.value.text(), threshold.source);
  }
  status.set_reserved_system_cpus(format_cpu_set(settings.policy.reserved_cpus.value));
  status.set_kernel_usage(format_amount(kMemory, capacity.kernel_memory));
  set(*status.mutable_workload_slice(), settings.workload_slice.value,
      settings.workload_slice.source);
  add_warnings(settings, breakdown, status);
}

void describe_limits(const SliceLimits& limits, api::NodeStatus& status) {
  for (const auto& [cgroup, properties] : limits) {
    api::UnitLimits& unit = *status.add_limits();
    unit.set_unit(cgroup.substr(cgroup.rfind('/') + 1));
    for (const auto& [property, limit] : properties) {
      (*unit.mutable_properties())[property_info(property).name] = format_limit(property, limit);
    }
  }
}

void describe_workloads(const std::vector<Workload>& workloads, const Resources& usage,
                        api::NodeStatus& status) {
  *status.mutable_requested() = api::to_quantities(total_requests(workloads));
  *status.mutable_usage() = rounded(usage);
  for (const Workload& workload : workloads) {
    api::Workload& item = *status.add_workloads();
    item.set_name(workload.name);
    item.set_unit(workload.unit);
    *item.mutable_requests() = api::to_quantities(workload.declared.resources);
    if (workload.replicas) item.set_replicas(*workload.replicas);
    item.set_priority(workload.declared.priority);
    *item.mutable_usage() = rounded(workload.usage);
  }
}

}  // namespace allot::agent
