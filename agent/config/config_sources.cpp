#include "agent/config/config_sources.h"

#include "agent/config/hub_settings.h"
#include "api/mesos_resources.h"
#include "lib/errors/error.h"

namespace allot::agent {
namespace {

constexpr std::size_t kMostOverrides = 256;

// Mesos reports "gpus: 0" for every machine. A zero of such a resource removes it from the list.
Assignment assignment_of(const char* key, const std::string& name, Amount amount,
                         const std::string& source) {
  const bool absent = name.starts_with(api::kMesosPrefix) && amount.is_zero();
  return {key, name, absent ? std::nullopt : std::optional{format_amount(name, amount)}, source};
}

Assignments assignments_of(const api::SetRequest& request, const std::string& source) {
  Assignments assignments;
  if (!request.resources().empty()) {
    assignments = as_allocatable(
        at_place("--resources", [&] { return api::parse_mesos_resources(request.resources()); }),
        source);
  }
  for (const auto& [key, quantities] : {std::pair{"allocatable", &request.allocatable()},
                                        std::pair{"systemReserved", &request.system_reserved()},
                                        std::pair{"reserved", &request.reserved()}}) {
    for (const auto& [name, amount] : api::from_quantities(*quantities)) {
      assignments.push_back(assignment_of(key, name, amount, source));
    }
  }
  return assignments;
}

// Whether lowering this resource can call for eviction. CPU is only throttled.
bool may_evict_for(const Assignment& assignment) {
  return assignment.item == kMemory || assignment.item == kPid || assignment.item == kStorage;
}

}  // namespace

Assignments as_allocatable(const Resources& allocatable, const std::string& source) {
  Assignments assignments;
  for (const auto& [name, amount] : allocatable) {
    assignments.push_back(assignment_of("allocatable", name, amount, source));
  }
  return assignments;
}

bool have_same_values(const Assignments& left, const Assignments& right) {
  return std::ranges::equal(left, right, [](const Assignment& one, const Assignment& other) {
    return std::tie(one.key, one.item, one.text) == std::tie(other.key, other.item, other.text);
  });
}

Assignments ConfigSources::without_hub() const {
  Assignments all = local;
  all.insert(all.end(), outer.begin(), outer.end());
  for (const Override& entry : overrides)
    all.emplace_back(entry.assignment).kind = SourceKind::kOverride;
  return all;
}

Settings ConfigSources::build() const {
  Assignments all = hub;
  std::ranges::move(without_hub(), std::back_inserter(all));
  return build_settings(all);
}

void ConfigSources::set(const api::SetRequest& request, WallTime now) {
  const auto after = [&](const char* flag, const std::string& text) -> std::optional<WallTime> {
    if (text.empty()) return std::nullopt;
    return now + at_place(flag, [&] { return parse_duration(text); });
  };
  const auto expires_at = after("--ttl", request.ttl());
  const auto deadline = after("--evict-after", request.evict_after());
  if (expires_at == now) throw bad_input("--ttl: a lease of zero would lapse at once; give a time");
  const Assignments assignments = assignments_of(
      request, expires_at ? "allot set, until " + format_time(*expires_at) : "allot set");
  if (assignments.empty() && !deadline) {
    throw bad_input(
        "nothing to set; give --allocatable, --system-reserved, --reserved or --resources");
  }

  std::vector<Override> next = overrides;
  bool changed = false;
  for (const Assignment& assignment : assignments) {
    const auto same_item = [&](const Override& entry) {
      return entry.assignment.key == assignment.key && entry.assignment.item == assignment.item;
    };
    const auto old = std::find_if(next.rbegin(), next.rend(), same_item);
    changed |= may_evict_for(assignment) &&
               (old == next.rend() || old->assignment.text != assignment.text);
    // A permanent override replaces all earlier ones for the item. A lease replaces only a lease,
    // so the permanent override applies again when the lease expires.
    std::erase_if(next, [&](const Override& entry) {
      return same_item(entry) && (!expires_at || entry.expires_at);
    });
    next.push_back({assignment, expires_at});
    if (next.size() > kMostOverrides) {
      throw bad_input("that makes more than {} overrides; run 'allot unset' first", kMostOverrides);
    }
  }
  overrides = std::move(next);
  // A changed value gets the request's deadline, or none. Renewing the same value can bring the
  // deadline forward, but never postpones it.
  if (changed || (deadline && (!evict_at || deadline < evict_at))) evict_at = deadline;
}

bool ConfigSources::drop_expired(WallTime now) {
  const auto has_expired = [&](const Override& entry) {
    return entry.expires_at && entry.expires_at <= now;
  };
  for (const Override& entry : overrides) {
    if (has_expired(entry) && may_evict_for(entry.assignment)) evict_at.reset();
  }
  return std::erase_if(overrides, has_expired) > 0;
}

std::optional<WallTime> ConfigSources::next_deadline(WallTime now) const {
  std::optional<WallTime> next = evict_at > now ? evict_at : std::nullopt;
  for (const Override& entry : overrides) {
    if (entry.expires_at && (!next || entry.expires_at < next)) next = entry.expires_at;
  }
  return next;
}

void ConfigSources::store(api::StoredSettings& stored) const {
  *stored.mutable_hub() = to_texts(hub);
  for (const Assignment& assignment : local) to_message(assignment, *stored.add_accepted());
  for (const Assignment& assignment : outer) to_message(assignment, *stored.add_outer());
  for (const auto& [assignment, expires_at] : overrides) {
    api::StoredAssignment& entry = *stored.add_overrides();
    to_message(assignment, entry);
    if (expires_at) entry.set_lapses_at(expires_at->time_since_epoch().count());
  }
  if (evict_at) stored.set_evict_at(evict_at->time_since_epoch().count());
}

ConfigSources ConfigSources::from_stored(const api::StoredSettings& stored) {
  const auto time = [](bool present, std::int64_t microseconds) {
    return present ? std::optional{WallTime{Duration{microseconds}}} : std::nullopt;
  };
  ConfigSources sources{from_texts(stored.hub())};
  for (const auto& entry : stored.accepted()) sources.local.push_back(from_message(entry));
  for (const auto& entry : stored.outer()) sources.outer.push_back(from_message(entry));
  for (const auto& entry : stored.overrides()) {
    sources.overrides.push_back(
        {from_message(entry), time(entry.has_lapses_at(), entry.lapses_at())});
  }
  sources.evict_at = time(stored.has_evict_at(), stored.evict_at());
  return sources;
}

}  // namespace allot::agent
