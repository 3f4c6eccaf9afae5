#include "cluster/scheduler/quota.h"

#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

template <typename Pick>
Resources sum_over(const Placement& placement, const Pick& pick) {
  std::map<const Template*, Count> counts;
  for (const auto& [node, binding] : placement.bindings) {
    if (const auto [replica, count] = pick(binding); count > 0) counts[replica] += count;
  }
  Resources sum;
  for (const auto& [replica, count] : counts) {
    for (const auto& [resource, amount] : replica->requests)
      sum[resource] += amount.scaled(count, 1);
  }
  return sum;
}

}  // namespace

Budget::Budget(const Resources& left) {
  for (const auto& [resource, amount] : left) left_.push_back({resource, amount});
}

void Budget::load_requests(const Template& replica) {
  if (std::exchange(loaded_, &replica) == &replica) return;
  for (Remaining& entry : left_) entry.request = amount_of(replica.requests, entry.resource);
}

Count Budget::count_of(const Template& replica) {
  load_requests(replica);
  Count count = kMostReplicas;
  for (const Remaining& entry : left_) {
    if (entry.left < entry.request.scaled(count, 1))
      count = entry.left.count() / entry.request.count();
  }
  return count;
}

void Budget::spend(const Template& replica) {
  load_requests(replica);
  for (Remaining& entry : left_) entry.left = entry.left - entry.request;
}

std::string Budget::short_of(const Template& replica) const {
  for (const Remaining& entry : left_) {
    if (entry.left < amount_of(replica.requests, entry.resource)) return entry.resource;
  }
  return "";
}

void Tenant::configure(const api::TenantSpec& spec) {
  spec_ = spec;
  hard_.clear();
  for (const auto& [resource, text] : spec.hard()) hard_[resource] = Portion::parse(resource, text);
  least_ = api::from_quantities(spec.limit_range().min());
  most_ = api::from_quantities(spec.limit_range().max());
}

Resources Tenant::hard(const Model& model) const {
  Resources amounts;
  for (const auto& [resource, portion] : hard_) {
    const Amount most = portion.of(model.fleet_allocatable(resource));
    if (!most.is_unlimited()) amounts[resource] = most;
  }
  return amounts;
}

void Tenant::update_usage(const Resources& before, const Resources& after) {
  for (const auto& [resource, amount] : before) used_[resource] = used_[resource] - amount;
  add_to(used_, after);
}

Resources Tenant::allowance(const Model& model, const Resources& usage) const {
  Resources most = hard(model);
  for (auto& [resource, amount] : most) {
    amount = amount_of(usage, resource) + (amount - amount_of(used_, resource));
  }
  return most;
}

std::optional<std::string> Tenant::violation(const Resources& requests,
                                             std::int32_t priority) const {
  const std::string& name = spec_.name();
  if (priority > spec_.max_priority()) {
    return fmt::format("priority {} is above the maxPriority of tenant {}; lower it to {}",
                       priority, name, spec_.max_priority());
  }
  for (const auto& [resource, portion] : hard_) {
    if (resource == kPods || !amount_of(requests, resource).is_zero()) continue;
    // A quota of zero forbids the resource, so nobody can be made to request it.
    if (portion.of(Amount::unlimited()).is_zero() && is_extended(resource)) continue;
    return fmt::format("tenant {} has a quota on {}, so each replica must request some", name,
                       resource);
  }
  const auto outside = [&](const std::string& resource, const char* side, Amount bound) {
    return fmt::format("the {} request {} is {} of tenant {}, {}", resource,
                       format_amount(resource, amount_of(requests, resource)), side, name,
                       format_amount(resource, bound));
  };
  for (const auto& [resource, least] : least_) {
    if (amount_of(requests, resource) < least) return outside(resource, "below the minimum", least);
  }
  for (const auto& [resource, most] : most_) {
    if (amount_of(requests, resource) > most) return outside(resource, "above the maximum", most);
  }
  return std::nullopt;
}

std::optional<std::string> Tenant::violation(const Rules& rules) const {
  auto first = violation(rules.base->requests, rules.spec.priority());
  for (const auto& [group, replica] : rules.overrides) {
    if (!first) first = violation(replica->requests, rules.spec.priority());
  }
  return first;
}

std::optional<std::string> Tenant::why_edit_waits(const Model& model, const Placement& placement,
                                                  const Rules& next) const {
  if (placement.placed == 0) return std::nullopt;
  std::map<std::string_view, Count> by_group;
  for (const auto& [node, binding] : placement.bindings) {
    by_group[model.group_name(next, node)] += binding.planned;
  }
  // The edit may also scale down: each group, or the whole.
  const bool per_group = next.division == Division::kReplicate;
  std::map<const Template*, Count> counts;
  for (const auto& [group, count] : by_group) {
    counts[next.template_for(group).get()] += per_group ? std::min(count, next.replicas) : count;
  }
  const Count kept = per_group ? placement.placed : std::min(next.replicas, placement.placed);
  for (const auto& [resource, most] : allowance(model, placement.usage)) {
    Amount usage;
    for (const auto& [replica, count] : counts) {
      usage += amount_of(replica->requests, resource).scaled(count, 1);
    }
    if (usage.scaled(kept, placement.placed) > most) {
      return fmt::format("the edit waits, since {}", explain_quota(model, resource));
    }
  }
  return std::nullopt;
}

std::string Tenant::explain_quota(const Model& model, const std::string& resource) const {
  return fmt::format("the {} quota of tenant {} is {}, and {} is used; raise it, or free some",
                     resource, spec_.name(), format_rounded(resource, hard(model).at(resource)),
                     format_rounded(resource, amount_of(used_, resource)));
}

Resources planned_usage(const Placement& placement) {
  return sum_over(placement, [](const Binding& binding) {
    return std::pair{binding.planned_template.get(), binding.planned};
  });
}

Resources usage_of(const Placement& placement) {
  Resources usage = planned_usage(placement);
  if (placement.is_converged) return usage;
  const Resources outdated = sum_over(placement, [&](const Binding& binding) {
    const bool stays = binding.is_outdated() || placement.lacks_room_to_roll();
    return std::pair{binding.sent_template.get(), stays ? binding.sent : 0};
  });
  // Older replicas can keep the usage from falling, but never raise it.
  for (const auto& [resource, amount] : outdated) {
    usage[resource] =
        std::max(usage[resource], std::min(amount, amount_of(placement.usage, resource)));
  }
  return usage;
}

bool is_within(const Resources& usage, const Resources& allowance) {
  return std::ranges::all_of(
      allowance, [&](const auto& entry) { return amount_of(usage, entry.first) <= entry.second; });
}

}  // namespace allot::cluster
