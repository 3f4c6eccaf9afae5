#pragma once

#include "cluster/nodes/member.h"
#include "cluster/store/store.h"

namespace allot::cluster {

struct Timing {
  Duration heartbeat = std::chrono::seconds{10};
  // How long a node is NotReady before its replicas are placed elsewhere.
  Duration lost_after = std::chrono::minutes{2};

  Duration silent_after() const { return 3 * heartbeat; }
};

// The nodes that have joined. It records their reports, notices missed heartbeats, keeps the
// planner's view of each node up to date, and makes each node's bundle.
class Registry {
 public:
  Registry(Planner& planner, Timing timing) : planner_(planner), timing_(timing) {}

  void load(const Records& records, Moment now);

  const Timing& timing() const { return timing_; }
  const std::map<std::string, Member>& members() const { return members_; }
  // Throws for an unknown name.
  const Member& at(const std::string& name) const;
  const Member* with_key(const std::string& key_id) const;
  const api::Labels& labels_of(const Member& member) const {
    return planner_.model().node(member.id).labels;
  }

  // Adds a node. Throws if the name or the key belongs to another node. Returns false, and changes
  // nothing, if this node has already joined.
  bool join(const std::string& name, const std::string& key_id, const api::Labels& labels,
            Moment now);
  void remove(const std::string& name);
  // Changes a node's record, passes the result on to the planner, and marks it to be stored.
  void edit(const std::string& name, const std::function<void(Member&)>& change);

  // Records a report or a heartbeat. `is_first` is true for the first message of a stream. Throws
  // if the report is malformed. Returns whether anything changed that the plan or a rollout may
  // depend on.
  bool record_report(const std::string& name, api::NodeReport report, bool is_first, Moment now);
  void disconnect(const std::string& name, Moment now);
  // Disconnects the nodes that have missed their heartbeats, and returns their names. It also marks
  // nodes as lost once they have been offline for Timing::lost_after.
  std::vector<std::string> check_heartbeats(Moment now);
  // Whether more than half of the nodes are offline or late. No node is marked as lost meanwhile.
  bool is_mostly_silent() const { return is_mostly_silent_; }

  // Adds the changed nodes' records to `writes`. Returns new bundles by node, which may be sent
  // only after those writes are stored.
  std::map<std::string, api::Bundle> flush(const std::vector<NodeId>& replanned, Writes& writes);

  api::NodeStatus status_of(const Member& member) const;

 private:
  void update_planner(Member& member, NodeFacts facts);
  void set_presence(Member& member, bool connected, bool ready, Moment now);

  Planner& planner_;
  Timing timing_;
  std::map<std::string, Member> members_;
  std::unordered_map<std::string, std::string> names_by_key_;
  std::set<std::string> changed_;
  // The nodes that have opened a stream since the last flush, and may need their bundle again.
  std::set<std::string> newly_connected_;
  Instant checked_at_;
  // No node is lost until Timing::lost_after has passed since this time. It is reset when the hub
  // starts or stalls, and while most nodes are silent.
  Instant grace_began_at_;
  bool is_mostly_silent_ = false;
};

}  // namespace allot::cluster
