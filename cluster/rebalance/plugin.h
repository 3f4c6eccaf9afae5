#pragma once

#include "cluster/rebalance/index.h"

namespace allot::cluster {

inline constexpr int kMostPluginsInProfile = 8;

// One profile's say in what may move, under the caps of the cycle.
class Evictor {
 public:
  virtual ~Evictor() = default;

  virtual bool may_move(const Placement& workload) const = 0;
  virtual bool may_leave(const Placement& workload, NodeId node) const = 0;
  // By node: whether it has had its moves.
  virtual const std::vector<bool>& shut_nodes() const = 0;
  // Books the destination, after which the index shows the move and `layout` is out of date.
  // Returns false for a move that does not fit or is no strict improvement.
  virtual bool move(const Layout& layout, NodeId from, NodeId to, const std::string& reason) = 0;
};

// Proposes moves. It is made once for its arguments, and keeps nothing from one cycle to the next.
class Plugin {
 public:
  virtual ~Plugin() = default;
  virtual void run(const Index& index, Evictor& evictor) const = 0;
};

using PluginArguments = api::RebalancePolicy::Plugin;

// Refuses an unknown plugin or argument.
std::unique_ptr<const Plugin> make_plugin(const PluginArguments& arguments);

// A new plugin is one file, and one row in plugin.cpp.
std::unique_ptr<const Plugin> restore_distribution(const PluginArguments& arguments);
std::unique_ptr<const Plugin> relieve_overused_nodes(const PluginArguments& arguments);
std::unique_ptr<const Plugin> leave_unmatched_nodes(const PluginArguments& arguments);

}  // namespace allot::cluster
