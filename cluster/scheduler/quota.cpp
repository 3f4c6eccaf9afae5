#include "cluster/scheduler/quota.h"

#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

template <typename Pick>
Resources sum_over(const Placement& placement, const Pick& pick) {
  std::map<const Template*, Count> counts;
  for (const auto& [node, holding] : placement.holdings) {
    if (const auto [replica, count] = pick(holding); count > 0) counts[replica] += count;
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

void Budget::price(const Template& replica) {
  if (std::exchange(priced_, &replica) == &replica) return;
  for (Line& line : left_) line.price = amount_of(replica.requests, line.resource);
}

Count Budget::count_of(const Template& replica) {
  price(replica);
  Count count = kMostReplicas;
  for (const Line& line : left_) {
    if (line.left < line.price.scaled(count, 1)) count = line.left.count() / line.price.count();
  }
  return count;
}

void Budget::spend(const Template& replica) {
  price(replica);
  for (Line& line : left_) line.left = line.left - line.price;
}

std::string Budget::short_of(const Template& replica) const {
  for (const Line& line : left_) {
    if (line.left < amount_of(replica.requests, line.resource)) return line.resource;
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

void Tenant::recharge(const Resources& before, const Resources& after) {
  for (const auto& [resource, amount] : before) used_[resource] = used_[resource] - amount;
  add_to(used_, after);
}

Resources Tenant::allowance(const Model& model, const Resources& charge) const {
  Resources most = hard(model);
  for (auto& [resource, amount] : most) {
    amount = amount_of(charge, resource) + (amount - amount_of(used_, resource));
  }
  return most;
}

std::optional<std::string> Tenant::objection(const Resources& requests,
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

std::optional<std::string> Tenant::objection(const Rules& rules) const {
  auto first = objection(rules.base->requests, rules.spec.priority());
  for (const auto& [group, replica] : rules.overrides) {
    if (!first) first = objection(replica->requests, rules.spec.priority());
  }
  return first;
}

std::optional<std::string> Tenant::against_edit(const Model& model, const Placement& placement,
                                                const Rules& next) const {
  if (placement.placed == 0) return std::nullopt;
  std::map<std::string_view, Count> by_group;
  for (const auto& [node, holding] : placement.holdings) {
    by_group[model.group_name(next, node)] += holding.planned;
  }
  // The edit may also scale down: each group, or the whole.
  const bool per_group = next.division == Division::kReplicate;
  std::map<const Template*, Count> counts;
  for (const auto& [group, count] : by_group) {
    counts[next.template_for(group).get()] += per_group ? std::min(count, next.replicas) : count;
  }
  const Count kept = per_group ? placement.placed : std::min(next.replicas, placement.placed);
  for (const auto& [resource, most] : allowance(model, placement.charge)) {
    Amount charge;
    for (const auto& [replica, count] : counts) {
      charge += amount_of(replica->requests, resource).scaled(count, 1);
    }
    if (charge.scaled(kept, placement.placed) > most) {
      return fmt::format("the edit waits, since {}", explain_lack(model, resource));
    }
  }
  return std::nullopt;
}

std::string Tenant::explain_lack(const Model& model, const std::string& resource) const {
  return fmt::format("the {} quota of tenant {} is {}, and {} is used; raise it, or free some",
                     resource, spec_.name(), format_rounded(resource, hard(model).at(resource)),
                     format_rounded(resource, amount_of(used_, resource)));
}

Resources planned_charge(const Placement& placement) {
  return sum_over(placement, [](const Holding& holding) {
    return std::pair{holding.planned_template.get(), holding.planned};
  });
}

Resources charge_of(const Placement& placement) {
  Resources charge = planned_charge(placement);
  if (placement.is_at_rest) return charge;
  const Resources outdated = sum_over(placement, [&](const Holding& holding) {
    const bool stays = holding.is_outdated() || placement.lacks_room_to_roll();
    return std::pair{holding.sent_template.get(), stays ? holding.sent : 0};
  });
  // Older replicas can keep a charge from falling, but never raise it.
  for (const auto& [resource, amount] : outdated) {
    charge[resource] =
        std::max(charge[resource], std::min(amount, amount_of(placement.charge, resource)));
  }
  return charge;
}

bool is_within(const Resources& charge, const Resources& allowance) {
  return std::ranges::all_of(
      allowance, [&](const auto& entry) { return amount_of(charge, entry.first) <= entry.second; });
}

}  // namespace allot::cluster
