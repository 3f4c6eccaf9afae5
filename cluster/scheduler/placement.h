#pragma once

#include "cluster/scheduler/rules.h"

namespace allot::cluster {

using NodeId = std::uint32_t;

// What a node last said of one workload. The fields are a ReplicaReport's.
struct Seen {
  std::uint64_t hash = 0;
  std::uint32_t count = 0;
  std::uint32_t generation = 0;
  std::uint32_t accepted = 0;
  std::uint32_t ready = 0;
  std::uint32_t stale = 0;
  bool failing = false;
  bool evicted = false;

  bool operator==(const Seen&) const = default;
};

// One workload on one node. The plan runs ahead, and is then sent whole: template and count.
struct Holding {
  TemplateHandle planned_template;
  TemplateHandle sent_template;
  Count planned = 0;
  Count sent = 0;
  std::uint32_t step = 0;
  std::uint32_t generation = 0;  // when it was last sent
  bool leaving = false;          // the surplus is moving, and stays until its replacement is ready
  bool awaited = false;          // it holds such a replacement
  WallTime since{};              // when it last grew
  WallTime shunned_until{};      // after a refusal or an eviction
  Seen seen{};

  bool is_outdated() const { return sent > 0 && sent_template != planned_template; }
  bool is_sent() const { return sent == planned && !is_outdated(); }
  bool is_acknowledged() const {
    return seen.count == sent && (sent == 0 || seen.hash == sent_template->hash);
  }
};

// One workload, and where its replicas are.
struct Placement {
  api::WorkloadSpec spec;  // the latest; the rules lag while an edit waits for quota
  Rules rules{};
  std::uint64_t hash = 0;  // of its name
  std::map<NodeId, Holding> holdings{};
  std::map<NodeId, std::string> notes{};  // what nodes have to say

  Count asked = 0;  // in all groups together
  Count placed = 0;
  Count granted = 0;  // as many as were placed when it was last charged
  Resources charge{};
  Resources stored_charge{};  // the same, while it is more than what is planned comes to
  std::string reason{};
  // As many were placed before the last edit. Until they are again, the old replicas stay.
  Count roll_base = 0;
  Count ready_floor = 0;   // for moves that a profile with minReplicas made
  bool is_at_rest = true;  // no report of readiness can change it

  const std::string& name() const { return spec.name(); }
  Count planned_on(NodeId node) const {
    const auto found = holdings.find(node);
    return found == holdings.end() ? 0 : found->second.planned;
  }
  bool lacks_room_to_roll() const { return placed < std::min(roll_base, asked); }
};

}  // namespace allot::cluster
