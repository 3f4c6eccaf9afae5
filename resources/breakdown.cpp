#include "resources/breakdown.h"

#include "lib/errors/error.h"
#include "resources/presets.h"

namespace allot::inline resources {
namespace {

// Computes one Breakdown from a policy and a capacity.
class BreakdownBuilder {
 public:
  BreakdownBuilder(const Policy& policy, const Capacity& capacity)
      : policy_(policy), capacity_(capacity), amounts_(amounts_of(capacity.resources)) {
    result_.preset = policy.preset.value_or(
        capacity.sandboxed ? Sourced<std::string>{"none", "default inside a sandbox"}
                           : Sourced<std::string>{"general", "default"});
    preset_source_ = "preset " + result_.preset.value;
    defaults_ =
        find_preset(result_.preset.value)
            .defaults_for({amounts_, policy.max_pods ? policy.max_pods->value : kDefaultMaxPods,
                           capacity.kernel_reserve});
  }

  Breakdown build() && {
    choose_thresholds();
    choose_cpus();
    for (const auto& [name, capacity] : capacity_.resources) {
      Share& share = result_.shares[name] = {.capacity = capacity};
      if (const auto given = policy_.allocatable.find(name); given != policy_.allocatable.end()) {
        use_explicit_allocatable(name, given->second, share);
      } else {
        derive_allocatable(name, share);
      }
    }
    for (const auto& [name, given] : policy_.allocatable) {
      if (amounts_.contains(name)) continue;
      // Nothing on the machine counts these, so the figure given is their capacity too.
      if (is_extended(name) || name == kPods) {
        result_.shares[name] = {.capacity = given, .limit = given.value, .allocatable = given};
      } else if (is_hugepages(name) && !given.value.is_zero()) {
        result_.excess_settings.push_back(
            {name, fmt::format("{}: this machine has no {}", given.source, name)});
      }
    }
    return std::move(result_);
  }

 private:
  void choose_thresholds() {
    Thresholds& hard = result_.eviction_hard = policy_.eviction_hard;
    if (!policy_.default_thresholds_dropped_by) {
      const auto fill = [&](const std::string& signal, std::string_view text) {
        hard.insert({signal, {Threshold::parse(signal, text), preset_source_}});
      };
      fill(kMemoryAvailable, defaults_.memory_threshold);
      fill(kDiskAvailable, "10%");
      fill(kInodesFree, "5%");
    }
    std::erase_if(hard, [](const auto& entry) { return entry.second.value.is_off(); });
  }

  void choose_cpus() {
    const auto& [reserved, source, kind] = policy_.reserved_cpus;
    if (reserved.empty() || capacity_.cpus.empty()) return;
    result_.workload_cpus = without(capacity_.cpus, reserved);
    if (const CpuSet absent = without(reserved, capacity_.cpus); !absent.empty()) {
      result_.excess_settings.push_back(
          {format_cpu_set(reserved),
           fmt::format("{}: CPU {} is not online; choose among {}", source, format_cpu_set(absent),
                       format_cpu_set(capacity_.cpus))});
    }
  }

  // Adds the reservations of one resource to its deductions. Returns whether the user set any of
  // them; the preset's apply only if the user set none.
  bool deduct_reservations(const std::string& name, Share& share) const {
    const auto& [cpus, cpus_source, kind] = policy_.reserved_cpus;
    if (name == kCpu && !cpus.empty()) {
      const CpuSet present = capacity_.cpus.empty() ? cpus : intersection(cpus, capacity_.cpus);
      share.deductions.push_back({kSystemReserved, cpu_amount(present),
                                  fmt::format("CPUs {}, {}", format_cpu_set(cpus), cpus_source)});
      return true;
    }
    const bool chosen = policy_.system_reserved.contains(name) || policy_.reserved.contains(name);
    const auto deduct = [&](const char* label, const SourcedResources& set,
                            const Resources& proposed) {
      if (const auto found = set.find(name); found != set.end()) {
        share.deductions.push_back(
            {label, found->second.value, found->second.source, found->second.kind});
      } else if (!chosen && proposed.contains(name)) {
        share.deductions.push_back({label, proposed.at(name), preset_source_});
      }
    };
    deduct(kSystemReserved, policy_.system_reserved, defaults_.system_reserved);
    deduct(kReserved, policy_.reserved, defaults_.reserved);
    return chosen;
  }

  // As in kubelet, only these two thresholds lower allocatable.
  Sourced<Amount> threshold_for(const std::string& name, Amount capacity) const {
    if (name != kMemory && name != kStorage) return {};
    const std::string signal = name == kMemory ? kMemoryAvailable : kDiskAvailable;
    if (const auto found = result_.eviction_hard.find(signal);
        found != result_.eviction_hard.end()) {
      const auto& [threshold, source, kind] = found->second;
      return {threshold.of(capacity), fmt::format("{}<{}, {}", signal, threshold.text(), source)};
    }
    if (const auto off = policy_.eviction_hard.find(signal); off != policy_.eviction_hard.end()) {
      return {Amount{}, "turned off by " + off->second.source};
    }
    return {Amount{}, "default dropped by the KubeletConfiguration's evictionHard, " +
                          policy_.default_thresholds_dropped_by.value_or("")};
  }

  // Fills in a share by subtracting the reservations and the eviction threshold from capacity.
  void derive_allocatable(const std::string& name, Share& share) {
    const Amount capacity = share.capacity.value;
    const bool chosen = deduct_reservations(name, share);
    share.threshold = threshold_for(name, capacity);
    const char* signal = name == kMemory ? kMemoryAvailable : kDiskAvailable;
    const bool threshold_chosen =
        !share.threshold.value.is_zero() && policy_.eviction_hard.contains(signal);
    if (chosen || threshold_chosen) check_fit(name, share);

    if (name == kMemory) {
      deduct_hugepages(share);
      if (policy_.subtract_kernel_usage) {
        share.deductions.push_back({"kernel use", capacity_.kernel_memory, "measured, smoothed"});
      }
    }
    share.limit = capacity;
    for (const Deduction& deduction : share.deductions)
      share.limit = share.limit - deduction.amount;
    if (const Sourced<Amount> cap = cap_on(name, share.threshold.value); cap.value < share.limit) {
      share.deductions.push_back({"administrator's cap", share.limit - cap.value, cap.source});
      share.limit = cap.value;
    }
    share.allocatable.value = share.limit - share.threshold.value;
  }

  // The highest limit that the administrator's own settings allow, given that allocatable is `gap`
  // below the limit. Their MemoryMax caps the limit, and their MemoryHigh caps allocatable.
  Sourced<Amount> cap_on(const std::string& name, Amount gap) const {
    const auto found = capacity_.caps.find(name);
    Sourced<Amount> cap =
        found == capacity_.caps.end() ? Sourced<Amount>{Amount::unlimited()} : found->second;
    const auto& throttle = capacity_.memory_throttle;
    if (name == kMemory && throttle && throttle->value + gap < cap.value)
      cap = {throttle->value + gap, throttle->source};
    return cap;
  }

  void deduct_hugepages(Share& share) const {
    if (const auto outside = capacity_.memory_outside_pools) {
      const Amount overlap = share.capacity.value - *outside;
      if (!overlap.is_zero()) share.deductions.push_back({"hugepages", overlap, "the machine's"});
      return;
    }
    for (const auto& [pool, size] : capacity_.resources) {
      if (is_hugepages(pool) && !size.value.is_zero()) {
        share.deductions.push_back({pool, size.value, size.source});
      }
    }
  }

  // Records an ExcessSetting if the reservations and the threshold add up to more than capacity.
  void check_fit(const std::string& name, const Share& share) {
    Amount total;
    std::string terms;
    const auto count = [&](std::string_view label, Amount amount, const std::string& source) {
      if (amount.is_zero()) return;
      total += amount;
      terms += fmt::format("{}{} {} ({})", terms.empty() ? "" : " + ", label,
                           format_rounded(name, amount), source);
    };
    for (const auto& [label, amount, source, kind] : share.deductions) count(label, amount, source);
    count("eviction threshold", share.threshold.value, share.threshold.source);
    if (total <= share.capacity.value) return;
    result_.excess_settings.push_back(
        {fmt::format("reserve {} {}", name, total.count()),
         fmt::format("{}: {} exceeds the capacity of {}; reserve less", name, terms,
                     format_rounded(name, share.capacity.value))});
  }

  // Fills in a share whose allocatable the user gave directly. The limit is derived from it.
  void use_explicit_allocatable(const std::string& name, const Sourced<Amount>& given,
                                Share& share) {
    Sourced<Amount> most{share.capacity.value, "the capacity"};
    if (const Sourced<Amount> cap = cap_on(name, Amount{}); cap.value < most.value) {
      most = {cap.value, fmt::format("the administrator's cap ({})", cap.source)};
    }
    if (given.value > most.value) {
      result_.excess_settings.push_back(
          {fmt::format("{} {}", name, given.value.count()),
           fmt::format("{}: allocatable {} {} exceeds {} of {}; ask for less", given.source, name,
                       format_amount(name, given.value), most.source,
                       format_amount(name, most.value))});
    }
    const Amount allocatable = std::min(given.value, most.value);
    // Leave a gap between allocatable (memory.high) and the limit (memory.max) in which to evict.
    // The kernel throttles a process only once usage is about 1.25% above memory.high.
    const Amount gap = name == kMemory ? std::max(100_MiB, allocatable.percent(2)) : Amount{};
    share.allocatable = {allocatable, given.source};
    share.limit = std::min({allocatable + gap, share.capacity.value, cap_on(name, gap).value});
    if (name == kMemory) share.threshold = {share.limit - allocatable, "room to evict in"};
    share.deductions.push_back({"not handed over", share.capacity.value - share.limit, ""});
  }

  const Policy& policy_;
  const Capacity& capacity_;
  Resources amounts_;
  std::string preset_source_;
  PresetDefaults defaults_;
  Breakdown result_;
};

}  // namespace

Resources amounts_of(const SourcedResources& resources) {
  Resources amounts;
  for (const auto& [name, sourced] : resources) amounts[name] = sourced.value;
  return amounts;
}

Amount Share::deducted(std::string_view name) const {
  const auto found = std::ranges::find(deductions, name, &Deduction::name);
  return found == deductions.end() ? Amount{} : found->amount;
}

Resources Breakdown::capacity() const {
  Resources amounts;
  for (const auto& [name, share] : shares) amounts[name] = share.capacity.value;
  return amounts;
}

Resources Breakdown::allocatable() const {
  Resources amounts;
  for (const auto& [name, share] : shares) amounts[name] = share.allocatable.value;
  return amounts;
}

Breakdown divide_capacity(const Policy& policy, const Capacity& capacity) {
  return BreakdownBuilder(policy, capacity).build();
}

}  // namespace allot::inline resources
