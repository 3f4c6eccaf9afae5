#include "agent/config/config_sources.h"

#include "agent/config/hub_settings.h"
#include "api/agent.pb.h"
#include "api/mesos_resources.h"
#include "api/state.pb.h"
#include "lib/errors/error.h"

namespace allot::agent {
namespace {

constexpr std::size_t kMostOverrides = 256;

// Mesos says "gpus: 0" of every machine, which need not be listed.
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

bool may_evict_for(const Assignment& assignment) {
  return assignment.item == kMemory || assignment.item == kPid || assignment.item == kStorage;
}

void store_one(const Assignment& assignment, api::StoredAssignment& stored) {
  stored.set_key(assignment.key);
  stored.set_item(assignment.item);
  if (assignment.text) stored.set_text(*assignment.text);
  stored.set_source(assignment.source);
}

Assignment from_stored_one(const api::StoredAssignment& stored) {
  return {stored.key(), stored.item(),
          stored.has_text() ? std::optional{stored.text()} : std::nullopt, stored.source()};
}

}  // namespace

Assignments as_allocatable(const Resources& figure, const std::string& source) {
  Assignments assignments;
  for (const auto& [name, amount] : figure) {
    assignments.push_back(assignment_of("allocatable", name, amount, source));
  }
  return assignments;
}

bool have_same_values(const Assignments& left, const Assignments& right) {
  return std::ranges::equal(left, right, [](const Assignment& one, const Assignment& other) {
    return std::tie(one.key, one.item, one.text) == std::tie(other.key, other.item, other.text);
  });
}

Assignments ConfigSources::own() const {
  Assignments all = local;
  all.insert(all.end(), outer.begin(), outer.end());
  for (const Override& entry : overrides)
    all.emplace_back(entry.assignment).kind = SourceKind::kOverride;
  return all;
}

Settings ConfigSources::build() const {
  Assignments all = hub;
  std::ranges::move(own(), std::back_inserter(all));
  return build_settings(all);
}

void ConfigSources::set(const api::SetRequest& request, WallTime now) {
  const auto after = [&](const char* flag, const std::string& text) -> std::optional<WallTime> {
    if (text.empty()) return std::nullopt;
    return now + at_place(flag, [&] { return parse_duration(text); });
  };
  const auto lapses_at = after("--ttl", request.ttl());
  const auto deadline = after("--evict-after", request.evict_after());
  if (lapses_at == now) throw bad_input("--ttl: a lease of zero would lapse at once; give a time");
  const Assignments assignments = assignments_of(
      request, lapses_at ? "allot set, until " + format_time(*lapses_at) : "allot set");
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
    // A lease goes on top of a lasting figure, which returns when it lapses.
    std::erase_if(next, [&](const Override& entry) {
      return same_item(entry) && (!lapses_at || entry.lapses_at);
    });
    next.push_back({assignment, lapses_at});
    if (next.size() > kMostOverrides) {
      throw bad_input("that makes more than {} overrides; run 'allot unset' first", kMostOverrides);
    }
  }
  overrides = std::move(next);
  // Renewing a lease does not put the deadline off.
  if (changed || (deadline && (!evict_at || deadline < evict_at))) evict_at = deadline;
}

void ConfigSources::unset() {
  overrides.clear();
  evict_at.reset();
}

bool ConfigSources::drop_lapsed(WallTime now) {
  const auto lapsed = [&](const Override& entry) {
    return entry.lapses_at && entry.lapses_at <= now;
  };
  for (const Override& entry : overrides) {
    if (lapsed(entry) && may_evict_for(entry.assignment)) evict_at.reset();
  }
  return std::erase_if(overrides, lapsed) > 0;
}

std::optional<WallTime> ConfigSources::next_deadline(WallTime now) const {
  std::optional<WallTime> next = evict_at > now ? evict_at : std::nullopt;
  for (const Override& entry : overrides) {
    if (entry.lapses_at && (!next || entry.lapses_at < next)) next = entry.lapses_at;
  }
  return next;
}

void ConfigSources::store(api::StoredSettings& stored) const {
  *stored.mutable_hub() = to_texts(hub);
  for (const Assignment& assignment : local) store_one(assignment, *stored.add_accepted());
  for (const Assignment& assignment : outer) store_one(assignment, *stored.add_outer());
  for (const auto& [assignment, lapses_at] : overrides) {
    api::StoredAssignment& entry = *stored.add_overrides();
    store_one(assignment, entry);
    if (lapses_at) entry.set_lapses_at(lapses_at->time_since_epoch().count());
  }
  if (evict_at) stored.set_evict_at(evict_at->time_since_epoch().count());
}

ConfigSources ConfigSources::from_stored(const api::StoredSettings& stored) {
  const auto time = [](bool present, std::int64_t microseconds) {
    return present ? std::optional{WallTime{Duration{microseconds}}} : std::nullopt;
  };
  ConfigSources sources{from_texts(stored.hub())};
  for (const auto& entry : stored.accepted()) sources.local.push_back(from_stored_one(entry));
  for (const auto& entry : stored.outer()) sources.outer.push_back(from_stored_one(entry));
  for (const auto& entry : stored.overrides()) {
    sources.overrides.push_back(
        {from_stored_one(entry), time(entry.has_lapses_at(), entry.lapses_at())});
  }
  sources.evict_at = time(stored.has_evict_at(), stored.evict_at());
  return sources;
}

}  // namespace allot::agent
