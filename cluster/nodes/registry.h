#pragma once

#include "api/hub.pb.h"
#include "cluster/nodes/member.h"
#include "cluster/scheduler/planner.h"
#include "cluster/store/store.h"

namespace allot::cluster {

struct Timing {
  Duration heartbeat = std::chrono::seconds{10};
  // From NotReady until its replicas are placed elsewhere.
  Duration lost_after = std::chrono::minutes{2};

  Duration silent_after() const { return 3 * heartbeat; }
};

// The nodes that have joined: who they are, what they report, and the bundle that each is due.
class Registry {
 public:
  Registry(Planner& planner, Timing timing) : planner_(planner), timing_(timing) {}

  void load(const Records& records, Moment now);

  const Timing& timing() const { return timing_; }
  const std::map<std::string, Member>& members() const { return members_; }
  // Refuses an unknown name.
  const Member& at(const std::string& name) const;
  const Member* with_key(const std::string& key_id) const;
  const api::Labels& labels_of(const Member& member) const {
    return planner_.model().node(member.id).labels;
  }

  // Refuses a name or a key that is another node's. Joining again changes nothing, and returns
  // false.
  bool join(const std::string& name, const std::string& key_id, const api::Labels& labels,
            Moment now);
  void remove(const std::string& name);
  // For a change to the record. What the planner needs of it follows.
  void edit(const std::string& name, const std::function<void(Member&)>& change);

  // `report` is the first of a new stream, or a later one. Refuses one that is malformed. Returns
  // whether it says anything that the plan or a rollout may depend on.
  bool hear(const std::string& name, api::NodeReport report, bool is_first, Moment now);
  void hang_up(const std::string& name, Moment now);
  // Gives nodes up for lost, and returns those that have fallen silent, which are hung up on.
  std::vector<std::string> review_silence(Moment now);
  bool is_mostly_silent() const { return is_mostly_silent_; }

  // Writes the records of the nodes that have changed, and returns the bundles to send once they
  // are stored.
  std::map<std::string, api::Bundle> seal(const std::vector<NodeId>& replanned, Writes& writes);

  api::NodeStatus status_of(const Member& member) const;

 private:
  void tell_planner(Member& member, NodeFacts facts);
  void set_presence(Member& member, bool connected, bool ready, Moment now);

  Planner& planner_;
  Timing timing_;
  std::map<std::string, Member> members_;
  std::unordered_map<std::string, std::string> names_by_key_;
  std::set<std::string> changed_;
  std::set<std::string> greeted_;  // on a new stream, and not yet answered
  Instant reviewed_at_;
  // No node is lost before it has had its time since then: the hub's start, or a mass silence's
  // end.
  Instant calm_since_;
  bool is_mostly_silent_ = false;
};

}  // namespace allot::cluster
