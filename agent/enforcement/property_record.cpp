#include "agent/enforcement/property_record.h"

#include <algorithm>
#include <initializer_list>

namespace allot::agent {
namespace {

constexpr Amount kDefaultCpuWeight{100};

bool is_stricter(Property property, const Limit& limit, const Limit& other) {
  return !equivalent(property, stricter(property, other, limit), other);
}

bool is_any_of(Property property, const Limit& limit,
               std::initializer_list<std::optional<Limit>> known) {
  return std::ranges::any_of(known, [&](const std::optional<Limit>& other) {
    return other && equivalent(property, limit, *other);
  });
}

void update_from_drop_in(Property property, const std::optional<Limit>& runtime,
                         PropertyRecord& record) {
  if (!runtime) {
    // The drop-in was removed, as by `systemctl revert`, and the administrator's value with it.
    if (record.has_drop_in) record.admin_value.reset();
  } else if (!is_known_or_pending(property, *runtime, record)) {
    // Someone else wrote this value. It is the administrator's if it is stricter than allot's, was
    // there before allot's, or replaces an earlier value of theirs. Otherwise it is drift.
    const bool is_admin_value = !record.managed || !record.known_runtime || record.admin_value ||
                                is_stricter(property, *runtime, *record.known_runtime);
    record.admin_value = is_admin_value && *runtime != unset(property) ? runtime : std::nullopt;
    record.admin_wrote_cgroup = false;
    record.known_runtime = runtime;
  }
  record.has_drop_in = runtime.has_value();
}

void update_from_kernel(Property property, const ObservedValue& seen, PropertyRecord& record) {
  if (!seen.kernel) return;
  const Limit& kernel = *seen.kernel;
  // `systemctl set-property` without --runtime supersedes an earlier one with it.
  if (seen.configured && seen.configured != record.configured && record.managed &&
      equivalent(property, kernel, as_in_kernel(property, *seen.configured))) {
    record.admin_value.reset();
  }
  if (is_any_of(property, kernel,
                {record.known_runtime, record.pending, record.admin_value, record.configured,
                 seen.configured, seen.boot})) {
    return;
  }
  // No file explains the kernel's value, so it was written directly to the cgroup. It is the
  // administrator's only if it is stricter than expected.
  const Limit expected = record.known_runtime.value_or(seen.configured.value_or(unset(property)));
  if (kernel != as_in_kernel(property, unset(property)) &&
      is_stricter(property, kernel, expected)) {
    record.admin_value = kernel;
    record.admin_wrote_cgroup = true;
  } else if (record.admin_wrote_cgroup) {
    record.admin_value.reset();
  }
}

}  // namespace

void update_record(Property property, const ObservedValue& seen, PropertyRecord& record) {
  update_from_drop_in(property, seen.runtime, record);
  update_from_kernel(property, seen, record);
  record.configured = seen.configured;
}

bool is_known_or_pending(Property property, const Limit& limit, const PropertyRecord& record) {
  return is_any_of(property, limit, {record.known_runtime, record.pending});
}

Limit prior_limit(Property property, const PropertyRecord& record) {
  return record.admin_value.value_or(record.configured.value_or(unset(property)));
}

Limit as_in_kernel(Property property, const Limit& limit) {
  return property == Property::kCpuWeight && limit.amount.is_unlimited() ? Limit{kDefaultCpuWeight}
                                                                         : limit;
}

}  // namespace allot::agent
