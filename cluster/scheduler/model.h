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
  Resources local{};    // requested by work that the hub did not place
  bool online = false;  // it is heard, and Ready
  bool lost = false;
  bool cordoned = false;
  bool draining = false;
  Pressures pressures{};
  bool runs_commands = false;
  std::set<std::string> users{};

  bool operator==(const NodeFacts&) const = default;
  // Allocatable less local requests. Without a figure for pods, they are not limited.
  std::int64_t offer(const std::string& resource) const;
  bool can_run(const Template& replica) const;
};

struct Node : NodeFacts {
  std::string name{};
  std::uint64_t hash = 0;
  std::vector<Placement*> residents{};  // those with a holding here, in no order
};

using GroupId = std::uint32_t;

// The nodes that one selector picks, grouped by one label. Groups and members are sorted by name.
struct Grouping {
  static constexpr GroupId kNone = -1;

  std::vector<std::string> names;
  std::vector<std::uint64_t> hashes;
  std::vector<std::uint32_t> starts;  // into `nodes`, with one more for the end
  std::vector<NodeId> nodes;
  std::vector<GroupId> group_of;        // by node
  std::vector<std::uint32_t> place_of;  // in `nodes`, by node

  std::span<const NodeId> members(GroupId group) const {
    return {nodes.data() + starts[group], nodes.data() + starts[group + 1]};
  }
  GroupId find(std::string_view name) const;
};

// The nodes, the workloads, and the room that their holdings leave.
class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const std::map<std::string, NodeId>& node_ids() const { return ids_; }
  const Node& node(NodeId id) const { return nodes_[id]; }
  // Above every id.
  std::size_t node_slots() const { return nodes_.size(); }
  NodeId set_node(const std::string& name, NodeFacts facts);
  // It must hold nothing.
  void remove_node(NodeId id);

  std::map<std::string, Placement> workloads;

  TemplateHandle intern(const api::ReplicaTemplate& spec);
  const std::map<std::uint64_t, TemplateHandle>& templates() const { return templates_; }
  void drop_unused_templates();

  // The only way to change what a holding books. One that is left empty is removed.
  template <typename Edit>
  void change(Placement& placement, NodeId node, const Edit& edit) {
    Holding& holding = open(placement, node);
    edit(holding);
    close(placement, node, holding);
  }
  // The nodes whose holdings have changed since the last call.
  std::vector<NodeId> take_changed_nodes();
  // Whether room has appeared anywhere since the last call.
  bool take_opening() { return std::exchange(opened_, false); }

  // Those that workloads have requested, by column.
  const std::vector<std::string>& resources() const { return columns_; }
  std::uint8_t traits(NodeId node) const { return traits_[node]; }
  // Below zero while a node is overbooked.
  std::int64_t free(std::size_t column, NodeId node) const { return free_[column][node]; }
  std::span<const std::int64_t> free(std::size_t column) const { return free_[column]; }
  bool is_overbooked(NodeId node) const;
  // Of the nodes that are not lost.
  Amount fleet_allocatable(const std::string& resource) const;

  std::shared_ptr<const Grouping> grouping(const Rules& rules) const;
  // The node's name or label, whether or not the selector picks it.
  std::string_view group_name(const Rules& rules, NodeId node) const;

 private:
  Holding& open(Placement& placement, NodeId node);
  void close(Placement& placement, NodeId node, Holding& holding);
  void book(NodeId node, const Holding& holding, std::int64_t sign);
  void count_node(NodeId id, std::int64_t sign);
  void review_traits(NodeId id);
  std::size_t column_of(const std::string& resource);

  std::vector<Node> nodes_;
  std::map<std::string, NodeId> ids_;
  std::vector<NodeId> vacant_;
  std::vector<std::uint8_t> traits_;
  // A column for each resource that is requested, since a scan of the nodes reads only a few.
  std::vector<std::string> columns_;
  std::vector<std::vector<std::int64_t>> free_;
  std::map<std::string, __int128_t> totals_;
  std::int64_t without_most_pods_ = 0;  // nodes
  std::map<std::uint64_t, TemplateHandle> templates_;
  std::vector<std::int64_t> free_before_;  // of the holding that is open
  std::vector<bool> is_changed_;
  std::vector<NodeId> changed_;
  bool opened_ = false;
  mutable std::map<std::pair<std::string, api::Labels>, std::shared_ptr<const Grouping>> groupings_;
};

// What a holding keeps of one column: the larger of what is planned and what was sent.
std::int64_t booked(const Holding& holding, std::size_t column);

}  // namespace allot::cluster
