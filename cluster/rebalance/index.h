#pragma once

#include "cluster/scheduler/layout.h"

namespace allot::cluster {

// What every plugin of one cycle reads.
class Index {
 public:
  explicit Index(const Model& all);

  const Model& model;
  // Those with nothing under way when the cycle began: lowest priority first, then by name.
  const std::vector<const Placement*>& workloads() const { return workloads_; }
  // Planned on the node, and local.
  const Resources& requested(NodeId node) const { return requested_[node]; }

  // Whether the move lowers the sum, over all nodes and resources, of requested² / allocatable.
  bool evens_load(const Layout& layout, NodeId from, NodeId to) const;

  void note_move(const Template& left, NodeId from, const Template& came, NodeId to);

 private:
  std::vector<const Placement*> workloads_;
  std::vector<Resources> requested_;
};

enum class Effect { kBetter, kSame, kWorse };

// On the workload's own distribution. Every move is better by this, or the same and evens the load.
// Both can fall only so far, so whatever the profiles are, rebalancing comes to rest.
Effect effect_of_move(const Layout& layout, NodeId from, NodeId to);

}  // namespace allot::cluster
