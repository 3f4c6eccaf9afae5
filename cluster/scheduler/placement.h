#pragma once

#include "cluster/scheduler/rules.h"

namespace allot::cluster {

// The scheduler's terms:
//
// - A template is what a replica runs and requests (Template, in rules.h).
// - A group is the nodes that share one value of the label `distribution.by`. Without that label
//   each node is a group of its own. A workload's policy divides its replicas among groups.
// - A binding is one workload on one node: a template and a count.
// - Planned is what the scheduler has decided for a binding, and sent is what it has put in the
//   node's bundle. The plan changes at once. Sending may wait, so that enough replicas stay ready
//   (dispatch.h). A binding takes up room for the larger of the two.
// - A move plans a replica on another node. The source keeps its copy until the new one is ready.
// - A roll replaces a workload's replicas by those of a new template, a few at a time. (A rollout
//   is different: it changes the nodes' settings.)
//
// A NodeId is an index into the Model's tables. The id of a removed node is used again.
using NodeId = std::uint32_t;

// What a node last reported about one workload. ReplicaReport, in api/bundle.proto, explains the
// fields.
struct ReportedReplicas {
  std::uint64_t hash = 0;
  std::uint32_t count = 0;
  // The workload's generation when the binding was last sent.
  std::uint32_t generation = 0;
  std::uint32_t accepted = 0;
  std::uint32_t ready = 0;
  std::uint32_t stale = 0;
  bool failing = false;
  bool evicted = false;

  bool operator==(const ReportedReplicas&) const = default;
};

// One workload on one node. The planned template and count are always sent together, so a node
// never gets the count of one edit with the template of another.
struct Binding {
  TemplateHandle planned_template;
  TemplateHandle sent_template;
  Count planned = 0;
  Count sent = 0;
  // How many replicas the node may have unready at once while it rolls.
  std::uint32_t step = 0;
  std::uint32_t generation = 0;  // the workload's generation when the binding was last sent
  // The source of a move: the replicas sent beyond `planned` run until their replacements are
  // ready.
  bool leaving = false;
  // The destination of a move, whose new replicas are not all ready yet.
  bool awaited = false;
  // When the planned count last rose above the sent one.
  WallTime since{};
  // The node gets no more replicas of this workload until this time. It is set when the node
  // refuses or evicts one.
  WallTime backoff_until{};
  ReportedReplicas observed{};

  // Whether the node was sent another template than the planned one.
  bool is_outdated() const { return sent > 0 && sent_template != planned_template; }
  bool is_sent() const { return sent == planned && !is_outdated(); }
  // Whether the node's last report is about what was last sent.
  bool is_acknowledged() const {
    return observed.count == sent && (sent == 0 || observed.hash == sent_template->hash);
  }
};

// One workload, and where its replicas are.
struct Placement {
  // The latest document. While an edit waits for quota, `rules` still follow the one before.
  api::WorkloadSpec spec;
  Rules rules{};
  std::uint64_t hash = 0;  // of its name
  std::map<NodeId, Binding> bindings{};
  // The message in each node's report, such as why a replica failed.
  std::map<NodeId, std::string> notes{};

  // The number of replicas wanted in all groups together, and the number planned.
  Count asked = 0;
  Count placed = 0;
  // `placed` at the end of the last plan. A workload that breaks its tenant's present rules may get
  // back to this many, but no more.
  Count granted = 0;
  // What the workload counts against its tenant's quota.
  Resources usage{};
  // A copy of `usage` for the store. Empty when the planned replicas add up to it anyway.
  Resources stored_usage{};
  // Why some replicas are pending, or "".
  std::string reason{};
  // How many replicas were placed before the edit that is rolling. The old replicas keep running
  // until as many new ones have a place.
  Count roll_base = 0;
  // Moves must leave this many replicas ready. It comes from a rebalance profile's minReplicas.
  Count ready_floor = 0;
  // Whether everything planned has been sent and no move is under way. If so, a change in the
  // replicas' readiness needs no new plan.
  bool is_converged = true;

  const std::string& name() const { return spec.name(); }
  Count planned_on(NodeId node) const {
    const auto found = bindings.find(node);
    return found == bindings.end() ? 0 : found->second.planned;
  }
  // Whether the latest edit has yet to be planned, as when it waits for quota.
  bool is_edit_waiting() const { return spec.generation() != rules.spec.generation(); }
  // Whether the edit that is rolling has a place for fewer replicas than there were before it.
  bool lacks_room_to_roll() const { return placed < std::min(roll_base, asked); }
};

}  // namespace allot::cluster
