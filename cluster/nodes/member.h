#pragma once

#include "api/bundle.pb.h"
#include "api/hub_state.pb.h"
#include "cluster/scheduler/placement.h"

namespace allot::cluster {

// One moment on both clocks. Silence is measured on the steady one, and stored times on the other.
struct Moment {
  Instant steady;
  WallTime wall;

  static Moment now() { return {monotonic_now(), wall_now()}; }
};

// A node that has joined.
struct Member {
  std::string name;
  NodeId id = 0;
  api::StoredNode record{};  // without its holdings, which are the planner's
  // The first bundle that had its present settings; nothing until that is made.
  std::optional<std::uint64_t> settings_serial{};

  // The rest is what it last reported, and is not stored.
  bool connected = false;
  bool ready = false;
  Instant heard_at{};
  Moment absent_since{};
  std::string status{};  // a NodeStatus, which is several times larger when parsed
  std::string basis{};
  Resources requested{};
  std::vector<std::string> troubles{};  // "Overcommitted", and the pressure conditions, that hold
  std::uint64_t acknowledged_serial = 0;
  std::string acknowledged_hash{};
  std::string settings_refusal{};
  google::protobuf::RepeatedPtrField<api::ReplicaReport> replicas{};

  bool is_online() const { return connected && ready; }
  // Its allocatable still leaves out the fleet's settings.
  bool is_joining() const { return acknowledged_serial == 0 && !record.layers().empty(); }
  bool has_bundle() const { return acknowledged_hash == record.hash(); }
  bool has_settings() const {
    return settings_serial && (has_bundle() || acknowledged_serial >= *settings_serial);
  }
};

}  // namespace allot::cluster
