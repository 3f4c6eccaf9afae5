#pragma once

#include "cluster/scheduler/model.h"
#include "resources/portion.h"

namespace allot::cluster {

// What one workload may still add under its tenant's quota, while replicas are being placed.
class Budget {
 public:
  // A resource that `left` does not name is unlimited.
  explicit Budget(const Resources& left = {});

  // How many more such replicas the budget covers.
  Count count_of(const Template& replica);
  bool covers(const Template& replica) { return left_.empty() || count_of(replica) > 0; }
  void spend(const Template& replica);
  // A resource of which too little is left for one more replica, or "".
  std::string short_of(const Template& replica) const;

 private:
  struct Remaining {
    std::string resource;
    Amount left;
    // What one replica of the template `loaded_` requests.
    Amount request{};
  };
  void load_requests(const Template& replica);

  std::vector<Remaining> left_;
  const Template* loaded_ = nullptr;
};

// One tenant's quota, limit range and usage, like a ResourceQuota and a LimitRange together. Usage
// is the sum of its replicas' requests.
class Tenant {
 public:
  // `spec` must have been checked.
  void configure(const api::TenantSpec& spec);
  const api::TenantSpec& spec() const { return spec_; }

  // The quota as amounts. A percentage is of the fleet's allocatable.
  Resources hard(const Model& model) const;
  const Resources& used() const { return used_; }
  // Replaces one workload's part of the usage.
  void update_usage(const Resources& before, const Resources& after);

  // The most that a workload which now has this usage may use: that, plus the tenant's free quota.
  // So lowering a quota never removes replicas.
  Resources allowance(const Model& model, const Resources& usage) const;

  // The tenant's rule that such a replica breaks, if any. This does not depend on the usage.
  std::optional<std::string> violation(const Resources& requests, std::int32_t priority) const;
  std::optional<std::string> violation(const Rules& rules) const;
  // Why an edit must wait, if it must: under `next`, the replicas that are placed would exceed the
  // quota.
  std::optional<std::string> why_edit_waits(const Model& model, const Placement& placement,
                                            const Rules& next) const;
  std::string explain_quota(const Model& model, const std::string& resource) const;

 private:
  api::TenantSpec spec_;
  std::map<std::string, Portion> hard_;
  Resources least_;
  Resources most_;
  Resources used_;
};

// What the planned replicas request together.
Resources planned_usage(const Placement& placement);
// What counts against the quota: the planned usage, or that of the replicas which still run an
// older template if it is more. The extra copies during a move or a roll are not counted.
Resources usage_of(const Placement& placement);

// Whether `usage` is within `allowance` for each resource that the latter names.
bool is_within(const Resources& usage, const Resources& allowance);

}  // namespace allot::cluster
