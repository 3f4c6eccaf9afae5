#include "reporters/kubernetes/objects.h"

#include "lib/errors/error.h"
#include "resources/presets.h"
#include "resources/quantity.h"

namespace allot::reporters {
namespace {

constexpr const char* kAgentAnnotation = "allot.local/agent";
constexpr const char* kTaint = "allot.local/no-kubelet";
constexpr int kLeaseSeconds = 40;  // as kubelet's

// An extended resource is a whole number, so cpu is in millicores.
void add_extended(const std::string& stem, const api::Quantities& from, api::Quantities& to) {
  const Resources amounts = api::from_quantities(from);
  to[stem + "millicpu"] = std::to_string(amount_of(amounts, kCpu).count());
  to[stem + "memory"] = format_amount(kMemory, amount_of(amounts, kMemory));
}

bool is_up_to_date(const api::Quantities& live, const api::Quantities& wanted) {
  return std::all_of(wanted.begin(), wanted.end(), [&](const auto& entry) {
    const int decimals = entry.first == kCpu ? 3 : 0;
    const auto found = live.find(entry.first);
    return found != live.end() && parse_quantity(found->second, decimals).amount ==
                                      parse_quantity(entry.second, decimals).amount;
  });
}

}  // namespace

kubernetes::Node new_node(const KubernetesTarget& target, const std::string& name) {
  kubernetes::Node node;
  node.set_api_version("v1");
  node.set_kind("Node");
  node.mutable_metadata()->set_name(name);
  (*node.mutable_metadata()->mutable_annotations())[kAgentAnnotation] = target.agent;
  kubernetes::Node::Taint& taint = *node.mutable_spec()->add_taints();
  taint.set_key(kTaint);
  taint.set_effect("NoSchedule");
  return node;
}

bool is_created_by_agent(const KubernetesTarget& target, const kubernetes::Node& node) {
  const auto mark = node.metadata().annotations().find(kAgentAnnotation);
  return mark != node.metadata().annotations().end() && mark->second == target.agent &&
         node.status().node_info().kubelet_version().empty();
}

kubernetes::Node::Status wanted_status(const KubernetesTarget& target,
                                       const api::NodeStatus& status) {
  kubernetes::Node::Status wanted;
  if (target.owns_node) {
    *wanted.mutable_capacity() = status.capacity();
    *wanted.mutable_allocatable() = status.allocatable();
    for (const api::Condition& condition : status.conditions()) {
      if (condition.type() == kKubernetesReported.name) continue;
      kubernetes::Node::Condition& copy = *wanted.add_conditions();
      copy.set_type(condition.type());
      copy.set_status(condition.status());
      copy.set_reason(condition.reason());
      copy.set_message(condition.message());
      copy.set_last_transition_time(condition.last_transition_time());
    }
  }
  for (api::Quantities* quantities : {wanted.mutable_capacity(), wanted.mutable_allocatable()}) {
    add_extended(target.prefix + "/", status.allocatable(), *quantities);
    add_extended(target.prefix + "/idle-", status.idle(), *quantities);
    quantities->erase(kPid);  // Kubernetes has no such resource.
    // Without a count of pods, the scheduler would take the Node for full.
    if (target.owns_node) quantities->insert({kPods, format_amount(kPods, kDefaultMaxPods)});
  }
  return wanted;
}

bool is_up_to_date(const kubernetes::Node::Status& live, const kubernetes::Node::Status& wanted) {
  const auto is_on_server = [&](const kubernetes::Node::Condition& condition) {
    return std::any_of(live.conditions().begin(), live.conditions().end(), [&](const auto& other) {
      return other.type() == condition.type() && other.status() == condition.status();
    });
  };
  return is_up_to_date(live.capacity(), wanted.capacity()) &&
         is_up_to_date(live.allocatable(), wanted.allocatable()) &&
         std::all_of(wanted.conditions().begin(), wanted.conditions().end(), is_on_server);
}

kubernetes::Node patch_for(const kubernetes::Node& live) {
  kubernetes::Node patch;
  patch.set_api_version("v1");
  patch.set_kind("Node");
  patch.mutable_metadata()->set_name(live.metadata().name());
  patch.mutable_metadata()->set_uid(live.metadata().uid());
  return patch;
}

kubernetes::Lease renewed_lease(const kubernetes::Node& live, WallTime now) {
  const std::string& name = live.metadata().name();
  kubernetes::Lease lease;
  lease.set_api_version("coordination.k8s.io/v1");
  lease.set_kind("Lease");
  lease.mutable_metadata()->set_name(name);
  lease.mutable_metadata()->set_namespace_("kube-node-lease");
  kubernetes::Metadata::Owner& owner = *lease.mutable_metadata()->add_owner_references();
  owner.set_api_version("v1");
  owner.set_kind("Node");
  owner.set_name(name);
  owner.set_uid(live.metadata().uid());
  lease.mutable_spec()->set_holder_identity(name);
  lease.mutable_spec()->set_lease_duration_seconds(kLeaseSeconds);
  // The server takes only exactly six fractional digits.
  std::string time = format_time(now);
  time.insert(time.size() - 1, fmt::format(".{:06}", now.time_since_epoch().count() % 1'000'000));
  lease.mutable_spec()->set_renew_time(time);
  return lease;
}

}  // namespace allot::reporters
