#include "systemd/properties.h"

#include <unistd.h>

#include <array>
#include <cmath>

#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot::systemd {
namespace {

// In the order of the enumeration.
constexpr auto kProperties = std::to_array<PropertyInfo>({
    {Property::kMemoryMax, "MemoryMax", "MemoryMax", "memory.max"},
    {Property::kMemoryHigh, "MemoryHigh", "MemoryHigh", "memory.high"},
    {Property::kMemoryMin, "MemoryMin", "MemoryMin", "memory.min"},
    {Property::kMemoryLow, "MemoryLow", "MemoryLow", "memory.low"},
    {Property::kMemorySwapMax, "MemorySwapMax", "MemorySwapMax", "memory.swap.max"},
    {Property::kCpuWeight, "CPUWeight", "CPUWeight", "cpu.weight"},
    {Property::kCpuQuota, "CPUQuota", "CPUQuotaPerSecUSec", "cpu.max"},
    {Property::kAllowedCpus, "AllowedCPUs", "AllowedCPUs", "cpuset.cpus"},
    {Property::kTasksMax, "TasksMax", "TasksMax", "pids.max"},
});

bool is_protection(Property property) {
  return property == Property::kMemoryMin || property == Property::kMemoryLow;
}

bool is_bytes(Property property) { return property <= Property::kMemorySwapMax; }

// "1G", "1.5 G" or "1G 512M", in powers of 1024.
std::optional<Amount> parse_bytes(std::string_view text) {
  constexpr std::string_view kUnits = "BKMGTPE";
  Amount total;
  while (!text.empty()) {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
    text = trim(text.substr(digits.size()));
    const std::size_t unit = text.empty() ? 0 : kUnits.find(text[0]);
    const auto number = to_number<double>(digits);
    if (!number || unit == std::string_view::npos) return std::nullopt;
    const double bytes = std::ldexp(*number, 10 * static_cast<int>(unit));
    total += bytes < 0x1p63 ? Amount{static_cast<std::int64_t>(bytes)} : Amount::unlimited();
    text = trim(text.substr(text.empty() ? 0 : 1));
  }
  return total;
}

std::optional<Amount> parse_scalar(Property property, std::string_view text, const Totals& totals) {
  if (text == "infinity") return Amount::unlimited();
  if (text.ends_with('%')) {
    const double percent = to_number<double>(text.substr(0, text.size() - 1)).value_or(-1);
    if (!(percent >= 0 && percent < 1e9)) return std::nullopt;
    const Amount whole = property == Property::kCpuQuota   ? 1_cpus
                         : property == Property::kTasksMax ? totals.tasks
                                                           : totals.memory;
    return whole.scaled(std::llround(percent * 100), 10'000);
  }
  if (is_bytes(property)) return parse_bytes(text);
  if (property == Property::kCpuWeight && text == "idle") return Amount{};
  const auto count = to_number<std::int64_t>(text);
  if (!count || *count <= 0 || property == Property::kCpuQuota) return std::nullopt;
  return Amount{*count};
}

}  // namespace

std::span<const PropertyInfo> all_properties() { return kProperties; }

const PropertyInfo& property_info(Property property) {
  return kProperties.at(static_cast<std::size_t>(property));
}

std::optional<Property> find_property(std::string_view name) {
  for (const PropertyInfo& known : kProperties) {
    if (name == known.name) return known.property;
  }
  return std::nullopt;
}

Limit unset(Property property) {
  if (is_protection(property) || property == Property::kAllowedCpus) return {};
  return {Amount::unlimited()};
}

Limit value_or_unset(const Limits& limits, Property property) {
  const auto found = limits.find(property);
  return found == limits.end() ? unset(property) : found->second;
}

Limit stricter(Property property, const Limit& ours, const Limit& theirs) {
  if (property == Property::kAllowedCpus) {
    if (theirs.cpus.empty()) return ours;
    const CpuSet both = intersection(ours.cpus, theirs.cpus);
    return both.empty() ? theirs : Limit{.cpus = both};
  }
  return (ours.amount < theirs.amount) == is_protection(property) ? theirs : ours;
}

bool equivalent(Property property, const Limit& left, const Limit& right) {
  static const Amount page{::sysconf(_SC_PAGESIZE)};
  const Amount step = is_bytes(property)                ? page
                      : property == Property::kCpuQuota ? 10_mcpu
                                                        : Amount{1};
  return left.cpus == right.cpus &&
         left.amount.rounded_down_to(step) == right.amount.rounded_down_to(step);
}

std::optional<Limit> parse_limit(Property property, std::string_view text, const Totals& totals) {
  if (text.empty()) return unset(property);
  if (property == Property::kAllowedCpus) {
    try {
      return Limit{.cpus = parse_cpu_set(text)};
    } catch (const Error&) {
      return std::nullopt;
    }
  }
  const auto amount = parse_scalar(property, text, totals);
  const bool may_be_zero = is_protection(property) || property == Property::kMemorySwapMax ||
                           property == Property::kCpuWeight;
  if (!amount || (amount->is_zero() && !may_be_zero)) return std::nullopt;
  return Limit{*amount};
}

std::string format_limit(Property property, const Limit& limit) {
  if (property == Property::kAllowedCpus) return format_cpu_set(limit.cpus);
  const bool cpu = property == Property::kCpuQuota || property == Property::kCpuWeight;
  if (limit.amount.is_unlimited()) return cpu ? "" : "infinity";
  if (property == Property::kCpuQuota) {
    return fmt::format("{}%", static_cast<double>(limit.amount.count()) / 10);
  }
  return cpu && limit.amount.is_zero() ? "idle" : std::to_string(limit.amount.count());
}

}  // namespace allot::systemd
