#include "cluster/fleet/fleet.h"

#include "cluster/store/records.h"

namespace allot::cluster {
namespace {

const std::string kTemplatePrefix = "template/";
const std::string kWorkloadPrefix = "workload/";
const std::string kSourcePrefix = "source/";
const std::string kFailingPrefix = "failing/";
const std::string kPolicyPrefix = "policy/";

std::string template_key(std::uint64_t hash) {
  return fmt::format("{}{:016x}", kTemplatePrefix, hash);
}

}  // namespace

Fleet::Fleet(const Records& records, Timing timing, Moment now) : registry(planner, timing) {
  using Name = const std::string&;
  for_each_record<api::ReplicaTemplate>(records, kTemplatePrefix,
                                        [&](Name, const auto& one) { planner.restore(one); });
  for (const auto& [hash, replica] : planner.model().templates()) stored_templates_.insert(hash);
  tenants.load(records);
  for_each_record<api::StoredWorkload>(records, kWorkloadPrefix,
                                       [&](Name, const auto& one) { planner.restore(one); });
  registry.load(records, now);
  rollouts.load(records, now.steady);
  for (Grants* grants : {&tokens, &contexts, &gone}) grants->load(records);
  for_each_record<api::QuotaSource>(records, kSourcePrefix,
                                    [&](Name, const auto& one) { put_source(one); });
  for_each_record<api::RebalancePolicy>(records, kPolicyPrefix,
                                        [&](Name, const auto& one) { put_policy(one); });
  for (const auto& [name, source] : sources_) {
    const auto found = records.find(kFailingPrefix + name);
    if (found != records.end()) set_failing_since(name, found->second);
  }
  // Loading marked these records as changed, but they came from the store.
  unsaved_.clear();
  planner.take_changes();
}

void Fleet::put_source(const api::QuotaSource& source) {
  sources_[source.name()] = source;
  unsaved_[kSourcePrefix + source.name()] = source.SerializeAsString();
}

void Fleet::erase_source(const std::string& name) {
  tenants.forget_source(name);
  unsaved_[kSourcePrefix + name] = std::nullopt;
  set_failing_since(name, "");
  sources_.erase(name);
}

std::string Fleet::failing_since(const std::string& source) const {
  return failing_since_.contains(source) ? failing_since_.at(source) : "";
}

void Fleet::set_failing_since(const std::string& source, const std::string& time) {
  if (time == failing_since(source)) return;
  unsaved_[kFailingPrefix + source] = time.empty() ? std::nullopt : std::optional{time};
  failing_since_.erase(source);
  if (!time.empty()) failing_since_[source] = time;
}

void Fleet::put_policy(const api::RebalancePolicy& policy) {
  policies_.insert_or_assign(policy.name(), Policy{Rebalancer{policy}});
  unsaved_[kPolicyPrefix + policy.name()] = policy.SerializeAsString();
}

void Fleet::erase_policy(const std::string& name) {
  unsaved_[kPolicyPrefix + name] = std::nullopt;
  policies_.erase(name);
}

api::MoveList Fleet::rebalance(const std::string& name, Run run, Moment now) {
  std::vector<const Rebalancer*> chosen;
  for (const auto& [known, policy] : policies_) {
    if (name.empty() || name == known) chosen.push_back(&policy.rebalancer);
  }
  if (chosen.empty() && !name.empty() && name != "default") {
    throw failure("there is no RebalancePolicy {}; see 'allot get rebalancepolicies'", quote(name));
  }
  if (chosen.empty()) chosen.push_back(&default_policy_);
  planner.plan(now.wall);
  return cluster::rebalance(planner, chosen, run, now.wall);
}

void Fleet::rebalance_by_interval(Moment now) {
  for (auto& [name, policy] : policies_) {
    const std::string& interval = policy.rebalancer.policy().interval();
    if (!policy.ran_at) policy.ran_at = now.steady;
    if (interval.empty() || now.steady - *policy.ran_at < parse_duration(interval)) continue;
    policy.ran_at = now.steady;
    // While most nodes are silent, the hub knows too little to move replicas.
    if (!registry.is_mostly_silent()) rebalance(name, Run::kForReal, now);
  }
}

void Fleet::save_templates(Writes& writes) {
  const auto& templates = planner.model().templates();
  std::erase_if(stored_templates_, [&](std::uint64_t hash) {
    if (!templates.contains(hash)) writes[template_key(hash)] = std::nullopt;
    return !templates.contains(hash);
  });
  for (const auto& [hash, replica] : templates) {
    if (stored_templates_.insert(hash).second)
      writes[template_key(hash)] = replica->spec.SerializeAsString();
  }
}

Decisions Fleet::step(Moment now) {
  for (Grants* grants : {&tokens, &contexts, &gone}) grants->sweep(now.wall);
  Decisions decisions{.writes = std::exchange(unsaved_, {}), .bundles = {}, .statuses = {}};
  Writes& writes = decisions.writes;
  rebalance_by_interval(now);
  planner.plan(now.wall);
  rollouts.advance(now.steady, writes);
  Planner::Changes changes = planner.take_changes();
  if (!changes.nodes.empty() || !changes.workloads.empty()) save_templates(writes);
  const auto& workloads = planner.model().workloads;
  for (const std::string& name : changes.workloads) {
    auto& bytes = writes[kWorkloadPrefix + name] = std::nullopt;
    if (workloads.contains(name)) bytes = stored_form(workloads.at(name)).SerializeAsString();
  }
  decisions.bundles = registry.flush(changes.nodes, writes);
  decisions.statuses = std::move(changes.statuses);

  return decisions;
}

}  // namespace allot::cluster
