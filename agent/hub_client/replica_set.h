#pragma once

#include "agent/hub_client/replica_admission.h"
#include "lib/text/duration.h"

namespace allot::agent {

// The services of one workload on this node, and when to start and stop them. It does no I/O, and
// time is an argument.
class ReplicaSet {
 public:
  struct Replica {
    std::string token;
    std::uint64_t hash;  // of its template
    Resources requests;
    std::optional<Instant> started_at{};  // nothing while it is being started
    Instant ready_at = Instant::max();
    bool is_stopping = false;
  };
  struct Steps {
    std::int64_t starts = 0;
    std::vector<std::string> stops{};
  };

  // By name.
  const std::map<std::string, Replica>& replicas() const { return replicas_; }

  // The places that have a unit, or whose replica was evicted and is to go elsewhere.
  std::int64_t taken() const { return std::ssize(replicas_) + evicted_; }

  // One that an earlier agent started.
  void record_found(const std::string& name, const Requests& declared);
  void record_starting(const std::string& name, std::string token);
  void record_started(const std::string& name, Instant now);
  // It could not start, or has ended. `cause` is shown unless it was told to stop.
  void record_ended(const std::string& name, const std::string& cause, bool was_evicted,
                    Instant now);
  void record_no_room(const std::string& reason, std::set<std::string> short_of, Instant now);
  void record_stop_failed(const std::string& name);

  // Those to stop count as stopping from then on.
  Steps decide(const DesiredReplicas& desired, Instant now);
  // When time alone would change the decision or the report.
  Instant next_change(Instant now) const;
  // Lowers `accepted` by what was evicted or has long had no room, and fills in the rest.
  void describe(api::ReplicaReport& report, Instant now) const;

 private:
  void follow(const DesiredReplicas& desired, Instant now);
  bool is_failing(Instant now) const;
  bool is_in_its_own_way() const;

  std::map<std::string, Replica> replicas_;
  std::uint64_t hash_ = 0;
  Resources requests_;
  std::int64_t count_ = 0;
  Duration ready_after_{};
  unsigned failures_ = 0;
  Instant retry_at_;
  std::int64_t evicted_ = 0;
  Instant evicted_until_;
  std::optional<Instant> no_room_since_;
  std::set<std::string> short_of_;  // at the last try, if no replica has come or gone since
  std::string message_;
};

// By workload.
using ReplicaSets = std::map<std::string, ReplicaSet>;

// Adds to the report what came of each order, and what still runs without one.
void describe_replicas(const DesiredByWorkload& desired_by_workload,
                       const AdmittedByWorkload& admitted_by_workload, const ReplicaSets& sets,
                       Instant now, api::NodeReport& report);

}  // namespace allot::agent
