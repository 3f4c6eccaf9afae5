#pragma once

#include "api/bundle.pb.h"
#include "api/hub_state.pb.h"
#include "cluster/scheduler/status.h"

namespace allot::cluster {

// One moment on both clocks. The steady clock measures how long a node has been silent, and the
// wall clock gives the times that are stored.
struct Moment {
  Instant steady;
  WallTime wall;

  static Moment now() { return {monotonic_now(), wall_now()}; }
};

// The hub's record of a node that has joined the fleet, and what the node last reported.
struct Member {
  std::string name;
  NodeId id = 0;
  // What is stored of the node, except for its bindings, which the planner keeps.
  api::StoredNode record{};
  // The serial of the first bundle that had the node's present settings. It is empty until that
  // bundle is made.
  std::optional<std::uint64_t> settings_serial{};

  // The remaining fields come from the node's stream and reports, and are not stored.
  bool connected = false;
  bool ready = false;
  Instant last_report_at{};
  Moment absent_since{};
  // A serialized NodeStatus. Parsed, it would take several times the memory.
  std::string status{};
  // A serialized Basis: the inputs from which the hub can preview the node's allocatable.
  std::string basis{};
  Resources requested{};
  // The conditions that are true, among Overcommitted and the pressure conditions.
  std::vector<std::string> problems{};
  std::uint64_t acknowledged_serial = 0;
  std::string acknowledged_hash{};
  std::string settings_refusal{};
  google::protobuf::RepeatedPtrField<api::ReplicaReport> replicas{};

  bool is_online() const { return connected && ready; }
  // Whether the node has yet to acknowledge its first settings. Until it does, the allocatable that
  // it reports ignores them, so it gets no replicas.
  bool is_joining() const { return acknowledged_serial == 0 && !record.layers().empty(); }
  bool has_bundle() const { return acknowledged_hash == record.hash(); }
  bool has_settings() const {
    return settings_serial && (has_bundle() || acknowledged_serial >= *settings_serial);
  }
};

// A hash of the node's settings, and of the template, count and step of each workload sent to it.
// The node gets a new bundle when this changes.
std::string bundle_hash(const Model& model, const Member& member);
api::Bundle bundle_for(const Model& model, const Member& member);
api::StoredNode stored_form(const Model& model, const Member& member);

}  // namespace allot::cluster
