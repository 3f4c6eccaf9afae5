#include "agent/enforcement/property_record.h"

#include <algorithm>
#include <initializer_list>

namespace allot::agent {
namespace {

constexpr Amount kDefaultCpuWeight{100};

bool is_stricter(Property property, const Limit& limit, const Limit& than) {
  return !equivalent(property, stricter(property, than, limit), than);
}

bool is_among(Property property, const Limit& limit,
              std::initializer_list<std::optional<Limit>> known) {
  return std::ranges::any_of(known, [&](const std::optional<Limit>& other) {
    return other && equivalent(property, limit, *other);
  });
}

void note_runtime(Property property, const std::optional<Limit>& runtime, PropertyRecord& record) {
  if (!runtime) {
    // `systemctl revert` took the drop-in away, and with it whatever it said.
    if (record.has_drop_in) record.foreign.reset();
  } else if (!is_among(property, *runtime, {record.accounted, record.pending})) {
    // A looser value is drift, unless it was there first or replaces one of the administrator's.
    const bool theirs = !record.managed || !record.accounted || record.foreign ||
                        is_stricter(property, *runtime, *record.accounted);
    record.foreign = theirs && *runtime != unset(property) ? runtime : std::nullopt;
    record.foreign_is_direct = false;
    record.accounted = runtime;
  }
  record.has_drop_in = runtime.has_value();
}

void note_kernel(Property property, const ObservedValue& seen, PropertyRecord& record) {
  if (!seen.kernel) return;
  const Limit& kernel = *seen.kernel;
  // `systemctl set-property` without --runtime supersedes an earlier one with it.
  if (seen.configured && seen.configured != record.configured && record.managed &&
      equivalent(property, kernel, as_in_kernel(property, *seen.configured))) {
    record.foreign.reset();
  }
  if (is_among(property, kernel,
               {record.accounted, record.pending, record.foreign, record.configured,
                seen.configured, seen.boot})) {
    return;
  }
  const Limit expected = record.accounted.value_or(seen.configured.value_or(unset(property)));
  if (kernel != as_in_kernel(property, unset(property)) &&
      is_stricter(property, kernel, expected)) {
    record.foreign = kernel;
    record.foreign_is_direct = true;
  } else if (record.foreign_is_direct) {
    record.foreign.reset();
  }
}

}  // namespace

void update_record(Property property, const ObservedValue& seen, PropertyRecord& record) {
  note_runtime(property, seen.runtime, record);
  note_kernel(property, seen, record);
  record.configured = seen.configured;
}

Limit administrator_limit_in(Property property, const PropertyRecord& record) {
  return stricter(property, record.configured.value_or(unset(property)),
                  record.foreign.value_or(unset(property)));
}

Limit prior_limit(Property property, const PropertyRecord& record) {
  return record.foreign.value_or(record.configured.value_or(unset(property)));
}

Limit as_in_kernel(Property property, const Limit& limit) {
  return property == Property::kCpuWeight && limit.amount.is_unlimited() ? Limit{kDefaultCpuWeight}
                                                                         : limit;
}

}  // namespace allot::agent
