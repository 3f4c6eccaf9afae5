#pragma once

#include "cluster/scheduler/model.h"
#include "resources/portion.h"

namespace allot::cluster {

// What a workload may still add under its tenant's quota.
class Budget {
 public:
  // Without limits, it covers everything.
  explicit Budget(const Resources& left = {});

  Count count_of(const Template& replica);
  bool covers(const Template& replica) { return left_.empty() || count_of(replica) > 0; }
  void spend(const Template& replica);
  // A resource of which too little is left for one more, or "".
  std::string short_of(const Template& replica) const;

 private:
  struct Line {
    std::string resource;
    Amount left;
    Amount price{};  // of one replica of `priced_`
  };
  void price(const Template& replica);

  std::vector<Line> left_;
  const Template* priced_ = nullptr;
};

class Tenant {
 public:
  // `spec` must have been checked.
  void configure(const api::TenantSpec& spec);
  const api::TenantSpec& spec() const { return spec_; }

  Resources hard(const Model& model) const;
  const Resources& used() const { return used_; }
  void recharge(const Resources& before, const Resources& after);

  // The most that a workload with this charge may come to: what the quota leaves it, and never less
  // than it has.
  Resources allowance(const Model& model, const Resources& charge) const;

  // Why such a replica may not be added, whatever is used.
  std::optional<std::string> objection(const Resources& requests, std::int32_t priority) const;
  std::optional<std::string> objection(const Rules& rules) const;
  // An edit that would cost the workload replicas for want of quota waits instead.
  std::optional<std::string> against_edit(const Model& model, const Placement& placement,
                                          const Rules& next) const;
  std::string explain_lack(const Model& model, const std::string& resource) const;

 private:
  api::TenantSpec spec_;
  std::map<std::string, Portion> hard_;
  Resources least_;
  Resources most_;
  Resources used_;
};

// What the planned replicas request together.
Resources planned_charge(const Placement& placement);
// The same, but no less than the replicas that still run by an older template. The spare copies of
// a move or a roll are not charged.
Resources charge_of(const Placement& placement);

// Whether `charge` is within `allowance` for each resource that the latter names.
bool is_within(const Resources& charge, const Resources& allowance);

}  // namespace allot::cluster
