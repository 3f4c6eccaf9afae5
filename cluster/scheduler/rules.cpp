#include "cluster/scheduler/rules.h"

#include <array>

#include "api/json.h"
#include "lib/errors/error.h"
#include "resources/portion.h"

namespace allot::cluster {
namespace {

constexpr const char* kDefaultMaxUnavailable = "25%";
// Each is a service, and systemd slows down with many thousands.
constexpr Count kMostServicesOnNode = 1000;

}  // namespace

Division parse_division(std::string_view policy) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"even", "weighted", "proportional", "packed", "single", "replicate"});
  const auto* found = std::ranges::find(kNames, policy.empty() ? kNames[0] : policy);
  if (found == kNames.end()) {
    throw bad_input("unknown policy {}; {}", quote(policy), did_you_mean(policy, kNames));
  }
  return static_cast<Division>(found - kNames.begin());
}

Count replicas_of(const api::WorkloadSpec& spec) {
  return spec.has_replicas() ? spec.replicas() : 1;
}

api::ReplicaTemplate template_of(const api::WorkloadSpec& spec, const std::string& group) {
  api::ReplicaTemplate replica;
  replica.set_workload(spec.name());
  replica.set_tenant(spec.tenant());
  *replica.mutable_command() = spec.command();
  *replica.mutable_environment() = spec.environment();
  replica.set_user(spec.user());
  *replica.mutable_requests() = spec.requests();
  *replica.mutable_limits() = spec.limits();
  replica.set_priority(spec.priority());
  replica.set_ready_after(spec.ready_after());
  if (const auto found = spec.overrides().find(group); found != spec.overrides().end()) {
    for (const auto& [name, text] : found->second.requests()) {
      (*replica.mutable_requests())[name] = text;
    }
    for (const auto& [name, text] : found->second.environment()) {
      (*replica.mutable_environment())[name] = text;
    }
  }
  return replica;
}

Rules Rules::compile(const api::WorkloadSpec& spec, const Intern& intern) {
  const api::Distribution& wanted = spec.distribution();
  Rules rules{spec, replicas_of(spec), parse_division(wanted.policy()),
              api::sorted(spec.node_selector())};
  rules.weights.insert(wanted.weights().begin(), wanted.weights().end());
  if (wanted.has_max_groups()) rules.max_groups = wanted.max_groups();
  if (wanted.has_max_per_group()) rules.max_per_group = wanted.max_per_group();
  if (wanted.has_max_per_node()) rules.max_per_node = wanted.max_per_node();
  rules.min_per_group = std::min<Count>(wanted.min_per_group(), rules.replicas);
  if (rules.division == Division::kSingle) rules.max_groups = 1;
  if (rules.division == Division::kReplicate) rules.max_per_group = rules.replicas;
  if (rules.runs()) rules.max_per_node = std::min(rules.max_per_node, kMostServicesOnNode);
  rules.base = intern(template_of(spec, ""));
  for (const auto& [group, changes] : spec.overrides()) {
    rules.overrides[group] = intern(template_of(spec, group));
  }
  return rules;
}

const TemplateHandle& Rules::template_for(std::string_view group) const {
  const auto found = overrides.find(group);
  return found == overrides.end() ? base : found->second;
}

Count Rules::weight_of(std::string_view group) const {
  if (division != Division::kWeighted) return 1;
  const auto found = weights.find(group);
  return found == weights.end() ? 0 : found->second;
}

Count Rules::max_unavailable(Count placed) const {
  const std::string& text = spec.max_unavailable();
  const Portion most = Portion::parse("", text.empty() ? kDefaultMaxUnavailable : text);
  return std::clamp<Count>(most.of(Amount{placed}).count(), 1, kMostReplicas);
}

bool Rules::divides_like(const Rules& other) const {
  return selector == other.selector && api::canonical_bytes(spec.distribution()) ==
                                           api::canonical_bytes(other.spec.distribution());
}

}  // namespace allot::cluster
