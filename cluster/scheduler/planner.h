#pragma once

#include "api/hub_state.pb.h"
#include "cluster/scheduler/layout.h"
#include "cluster/scheduler/quota.h"

namespace allot::cluster {

// From nodes, workloads, tenants and the previous plan to the next plan. It does no I/O, time is an
// argument, and the order of the calls between two plans does not matter. It keeps the plan, so
// that a change costs only what it touches. Documents must have been checked.
class Planner {
 public:
  const Model& model() const { return model_; }
  const std::map<std::string, Tenant>& tenants() const { return tenants_; }

  NodeId set_node(const std::string& name, NodeFacts facts);
  void remove_node(NodeId node);
  void set_workload(const api::WorkloadSpec& spec);
  void remove_workload(const std::string& name);
  void set_tenant(const api::TenantSpec& spec);
  void remove_tenant(const std::string& name) { tenants_.erase(name); }
  void hear(NodeId node, const google::protobuf::RepeatedPtrField<api::ReplicaReport>& reports);

  void plan(WallTime now);

  // Plans one replica elsewhere, if the tenant's quota allows. The caller has checked the room.
  // What is returned takes it back, as long as nothing else has changed.
  std::optional<std::function<void()>> move(const std::string& workload, NodeId from, NodeId to,
                                            Count ready_floor, WallTime now);

  struct Changes {
    std::vector<NodeId> nodes;        // whose holdings changed
    std::set<std::string> workloads;  // whose record changed
    std::set<std::string> statuses;   // of workloads, where they may have
  };
  // Also lets go of the templates that nothing uses.
  Changes take_changes();

  // The previous plan: first templates, tenants and nodes, then workloads, then holdings.
  void restore(const api::ReplicaTemplate& replica) { model_.intern(replica); }
  void restore(const api::StoredWorkload& stored);
  void restore(NodeId node, const api::StoredNode::Holding& stored);

 private:
  Placement& admit(const api::WorkloadSpec& spec);
  Rules compile(const api::WorkloadSpec& spec);
  Tenant* tenant_of(const Placement& placement);
  bool stir_the_wanting();
  void adopt_edit(Placement& placement, WallTime now);
  void shrink(Placement& placement, WallTime now);
  void remove(Placement& placement, Count keep, bool is_move = false);
  void grow(Placement& placement, WallTime now);
  void add(Placement& placement, NodeId node, Count count, bool awaited, WallTime now);
  void settle(Placement& placement);
  void recharge(Placement& placement, Resources charge);

  Model model_;
  std::map<std::string, Tenant> tenants_;
  std::set<NodeId> changed_nodes_;
  std::set<Placement*> stirred_;  // to be planned
  std::set<Placement*> wanting_;  // planned again whenever room or quota may have appeared
  std::map<Placement*, WallTime> wake_at_;
  bool has_quota_grown_ = false;
  bool have_groups_changed_ = false;
  Changes changes_;
};

api::StoredWorkload stored_form(const Placement& placement);
api::StoredNode::Holding stored_form(const Placement& placement, const Holding& holding);

}  // namespace allot::cluster
