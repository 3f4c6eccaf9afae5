#pragma once

#include <set>
#include <span>

#include "cluster/scheduler/placement.h"
#include "resources/admission.h"

namespace allot::cluster {

inline constexpr std::size_t kMostWorkloadsOnNode = 5000;

// A node as the planner needs to know it.
struct NodeFacts {
  api::Labels labels{};
  Resources allocatable{};
  // What is requested by work that the hub did not place.
  Resources local{};
  // The node is connected and Ready, and has acknowledged its first settings, if it has any.
  bool online = false;
  // The node has been offline for so long that its replicas are placed elsewhere.
  bool lost = false;
  bool cordoned = false;
  bool draining = false;
  Pressures pressures{};
  bool runs_commands = false;
  std::set<std::string> users{};

  bool operator==(const NodeFacts&) const = default;
  // What the hub may place here: allocatable less local requests. Pods are unlimited on a node that
  // reports no figure for them.
  std::int64_t offer(const std::string& resource) const;
  bool can_run(const Template& replica) const;
};

// Mixes two hashes into a tie-breaker. It is the same on every hub and in every version, but
// differs between workloads, so that they do not all prefer the same node.
inline std::uint64_t mix_hash(std::uint64_t workload, std::uint64_t target) {
  // SplitMix64's constants.
  std::uint64_t bits = workload + target * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

inline std::uint64_t hash_name(std::string_view name) {
  std::uint64_t hash = name.size();
  for (const unsigned char letter : name) hash = mix_hash(hash, letter);
  return hash;
}

struct Node : NodeFacts {
  std::string name{};
  std::uint64_t hash = 0;
  // The workloads that have a binding on this node, in no order.
  std::vector<Placement*> placements{};
};

using GroupId = std::uint32_t;

// The nodes that one selector matches, grouped by one label. The groups, and the nodes within each,
// are sorted by name. A GroupId indexes `names`, `hashes` and `starts`.
struct Grouping {
  static constexpr GroupId kNone = -1;

  std::vector<std::string> names;
  std::vector<std::uint64_t> hashes;
  // Where each group begins in `nodes`, with one more entry for the end.
  std::vector<std::uint32_t> starts;
  std::vector<NodeId> nodes;
  std::vector<GroupId> group_of;  // by node
  // By node: its index in `nodes`.
  std::vector<std::uint32_t> place_of;

  std::span<const NodeId> nodes_in(GroupId group) const {
    return {nodes.data() + starts[group], nodes.data() + starts[group + 1]};
  }
  GroupId find(std::string_view name) const;
};

// The scheduler's state, like kube-scheduler's cache: the nodes, the workloads, and the free room
// that the bindings leave on each node. It makes no placement decisions.
class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const std::map<std::string, NodeId>& node_ids() const { return ids_; }
  const Node& node(NodeId id) const { return nodes_[id]; }
  // The size of a vector that can be indexed by any NodeId.
  std::size_t node_slots() const { return nodes_.size(); }
  NodeId set_node(const std::string& name, NodeFacts facts);
  // The node must have no bindings.
  void remove_node(NodeId id);

  std::map<std::string, Placement> workloads;

  // Returns the one shared copy of a template, so that templates can be compared by pointer.
  TemplateHandle intern(const api::ReplicaTemplate& spec);
  const std::map<std::uint64_t, TemplateHandle>& templates() const { return templates_; }
  void drop_unused_templates();

  // Calls `edit` on a binding, which is created if need be, and updates the node's free room. This
  // is the only way to change a binding's counts or templates. A binding that is left with no
  // replicas and no backoff is removed.
  template <typename Edit>
  void change(Placement& placement, NodeId node, const Edit& edit) {
    Binding& binding = begin_change(placement, node);
    edit(binding);
    end_change(placement, node, binding);
  }
  // The nodes whose bindings have changed since the last call.
  std::vector<NodeId> take_changed_nodes();
  // Whether room has appeared anywhere since the last call.
  bool take_room_freed() { return std::exchange(room_freed_, false); }

  // The resources that workloads have requested. A resource's index here is its "column".
  const std::vector<std::string>& resources() const { return columns_; }
  std::uint8_t traits(NodeId node) const { return traits_[node]; }
  // Negative while the node is overbooked, as after its allocatable has shrunk.
  std::int64_t free(std::size_t column, NodeId node) const { return free_[column][node]; }
  std::span<const std::int64_t> free(std::size_t column) const { return free_[column]; }
  bool is_overbooked(NodeId node) const;
  // The sum over the nodes that are not lost.
  Amount fleet_allocatable(const std::string& resource) const;

  std::shared_ptr<const Grouping> grouping(const Rules& rules) const;
  // The name of the node's group under these rules, whether or not their selector matches the node.
  std::string_view group_name(const Rules& rules, NodeId node) const;

 private:
  Binding& begin_change(Placement& placement, NodeId node);
  void end_change(Placement& placement, NodeId node, Binding& binding);

  void count_node(NodeId id, std::int64_t sign);
  void update_traits(NodeId id);
  std::size_t column_of(const std::string& resource);

  std::vector<Node> nodes_;
  std::map<std::string, NodeId> ids_;
  std::vector<NodeId> free_ids_;
  std::vector<std::uint8_t> traits_;
  // Free room is stored as free_[column][node], because a scan of all nodes reads only a few
  // resources.
  std::vector<std::string> columns_;
  std::vector<std::vector<std::int64_t>> free_;
  std::map<std::string, __int128_t> totals_;
  // The number of nodes that have no limit on pods.
  std::int64_t nodes_without_pods_ = 0;
  std::map<std::uint64_t, TemplateHandle> templates_;
  // By column: what the binding that is being changed took up before the change.
  std::vector<std::int64_t> booked_before_;
  std::vector<bool> is_changed_;
  std::vector<NodeId> changed_;
  bool room_freed_ = false;
  mutable std::map<std::pair<std::string, api::Labels>, std::shared_ptr<const Grouping>> groupings_;
};

// How much of one resource a binding takes up: the larger of what is planned and what was sent.
std::int64_t booked(const Binding& binding, std::size_t column);

}  // namespace allot::cluster
