#pragma once

#include "cluster/scheduler/layout.h"

namespace allot::cluster {

// What a rebalance plugin works with: a LoadIndex to read, and an Evictor to propose moves to.

// The data that all plugins share during one rebalancing cycle: the workloads that may be moved,
// and what is requested on each node.
class LoadIndex {
 public:
  explicit LoadIndex(const Model& all);

  const Model& model;
  // The workloads that were converged (Placement::is_converged) when the cycle began, lowest
  // priority first and then by name.
  const std::vector<const Placement*>& workloads() const { return workloads_; }
  // The requests of the node's planned replicas, and of the work that the hub did not place.
  const Resources& requested(NodeId node) const { return requested_[node]; }

  // Whether the move lowers the sum, over all nodes and resources, of requested² / allocatable.
  // Each resource's terms are divided by the fleet's total, so that cores and bytes are comparable.
  bool evens_load(const Layout& layout, NodeId from, NodeId to) const;

  void note_move(const Template& left, NodeId from, const Template& added, NodeId to);

 private:
  std::vector<const Placement*> workloads_;
  std::vector<Resources> requested_;
};

enum class Effect { kBetter, kSame, kWorse };

// Whether moving one replica brings the workload closer to the distribution that its policy asks
// for. A move is allowed only if this is kBetter, or if it is kSame and LoadIndex::evens_load is
// true. Every move is thus an improvement, so profiles cannot move a replica back and forth.
Effect effect_of_move(const Layout& layout, NodeId from, NodeId to);

inline constexpr int kMostPluginsInProfile = 8;

// Carries out the moves that plugins propose, as the evictor does in Kubernetes' descheduler. It
// applies the current profile's filters and the policy's caps on moves.
class Evictor {
 public:
  virtual ~Evictor() = default;

  virtual bool may_move(const Placement& workload) const = 0;
  virtual bool may_leave(const Placement& workload, NodeId node) const = 0;
  // By node: whether the node has reached its cap on moves in this cycle.
  virtual const std::vector<bool>& excluded_nodes() const = 0;
  // Plans the move, after which the index shows it and `layout` is out of date. Returns false, and
  // changes nothing, if the move is not allowed, does not fit or improves nothing.
  virtual bool move(const Layout& layout, NodeId from, NodeId to, const std::string& reason) = 0;

  // For each workload in the index, calls `move_one` until it or may_move returns false.
  void move_all(const LoadIndex& index,
                const std::function<bool(const Placement&)>& move_one) const {
    for (const Placement* workload : index.workloads()) {
      while (may_move(*workload) && move_one(*workload)) {
      }
    }
  }
};

// A plugin proposes moves to the evictor, once in each cycle. It keeps no state between cycles.
using Plugin = std::function<void(const LoadIndex&, Evictor&)>;

using PluginArguments = api::RebalancePolicy::Plugin;

// Throws for an unknown plugin or a bad argument.
Plugin make_plugin(const PluginArguments& arguments);

// A new plugin is a file, a declaration here, and a row in plugin.cpp.
Plugin restore_distribution(const PluginArguments& arguments);
Plugin low_node_utilization(const PluginArguments& arguments);
Plugin leave_unmatched_nodes(const PluginArguments& arguments);

}  // namespace allot::cluster
