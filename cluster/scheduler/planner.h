#pragma once

#include "api/hub_state.pb.h"
#include "cluster/scheduler/layout.h"
#include "cluster/scheduler/quota.h"

namespace allot::cluster {

// The scheduler. Given nodes, workloads, tenants and the previous plan, it decides where each
// replica runs. placement.h defines its terms.
//
// The setters only record a change and mark workloads as dirty. plan() then plans those, so a
// change costs only what it touches, and the order of the calls between two plans does not matter.
// The planner does no I/O and reads no clock. Documents must have been validated.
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
  // Records what a node reports about all of its workloads.
  void observe(NodeId node, const google::protobuf::RepeatedPtrField<api::ReplicaReport>& reports);

  void plan(WallTime now);

  // Moves one replica in the plan. The caller must have checked that it fits. Returns nothing if
  // the tenant's quota forbids the move, or else a function that undoes it, which is valid only
  // while nothing else has changed.
  std::optional<std::function<void()>> move(const std::string& workload, NodeId from, NodeId to,
                                            Count ready_floor, WallTime now);

  struct Changes {
    // The nodes whose bindings changed.
    std::vector<NodeId> nodes;
    // The workloads whose stored record changed.
    std::set<std::string> workloads;
    // The workloads whose status may have changed.
    std::set<std::string> statuses;
  };
  // Returns what has changed since the last call, and frees the templates that nothing uses.
  Changes take_changes();

  // Loads the stored plan. The order must be: templates and tenants, then workloads, then each node
  // followed by its bindings.
  void restore(const api::ReplicaTemplate& replica) { model_.intern(replica); }
  void restore(const api::StoredWorkload& stored);
  void restore(NodeId node, const api::StoredNode::Binding& stored);

 private:
  Placement& upsert(const api::WorkloadSpec& spec);
  Rules compile(const api::WorkloadSpec& spec);
  Tenant* tenant_of(const Placement& placement);
  // Marks the pending workloads as dirty if room or quota has been freed. Returns whether any
  // workload is dirty.
  bool requeue_pending();
  // Makes the rules follow the latest spec, unless the edit has to wait for quota.
  void adopt_edit(Placement& placement, WallTime now);
  // The first phase of planning a workload: everything that frees room.
  void scale_down(Placement& placement, WallTime now);
  void remove(Placement& placement, Count keep, bool is_move = false);
  // The second phase: places the replicas that are missing, or sets the reason why it cannot.
  void scale_up(Placement& placement, WallTime now);
  void add(Placement& placement, NodeId node, Count count, bool awaited, WallTime now);
  // Ends the planning of a workload: dispatches its bindings, updates its quota usage, and notes
  // when it must be planned again.
  void finish_planning(Placement& placement);
  void update_usage(Placement& placement, Resources usage);

  Model model_;
  std::map<std::string, Tenant> tenants_;
  std::set<NodeId> changed_nodes_;
  // The workloads that the next plan must visit.
  std::set<Placement*> dirty_;
  // The workloads that wait for room or quota.
  std::set<Placement*> pending_;
  // When each workload's earliest backoff ends.
  std::map<Placement*, WallTime> retry_at_;
  bool has_quota_grown_ = false;
  bool have_groups_changed_ = false;
  Changes changes_;
};

api::StoredWorkload stored_form(const Placement& placement);
api::StoredNode::Binding stored_form(const Placement& placement, const Binding& binding);

}  // namespace allot::cluster
