#pragma once

#include "agent/hub_client/replica_admission.h"
#include "lib/text/duration.h"

namespace allot::agent {

// Tracks the services of one workload on this node, and decides which to start and stop. It does no
// I/O: ReplicaRunner carries out the decisions and calls the record_ functions with the results.
//
// - A changed template is rolled out by stopping old replicas, at most the bundle's `step` at a
//   time, and starting new ones as those end. Ready replicas stay while the new ones are failing.
// - A replica that ends within a minute of its start is restarted with exponential backoff.
// - An evicted replica is not restarted at first. The node reports one fewer as accepted, so that
//   the hub places it elsewhere.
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
  struct Actions {
    std::int64_t starts = 0;
    std::vector<std::string> stops{};
  };

  // By name.
  const std::map<std::string, Replica>& replicas() const { return replicas_; }

  // How many of the desired replicas need no start: those with a unit, and those that were evicted.
  std::int64_t used_slots() const { return std::ssize(replicas_) + evicted_; }

  // Records a running replica that an earlier agent started. It counts as ready at once.
  void record_existing(const std::string& name, const Requests& declared);
  void record_starting(const std::string& name, std::string token);
  void record_started(const std::string& name, Instant now);
  // Records that a replica has ended or could not start. `cause` goes into the report, unless
  // `decide` had asked for the stop.
  void record_ended(const std::string& name, const std::string& cause, bool was_evicted,
                    Instant now);
  // Records that a start was refused. `short_of` names the resources that were lacking.
  void record_no_room(const std::string& reason, std::set<std::string> short_of, Instant now);
  void record_stop_failed(const std::string& name);

  // Returns what to start and stop now. The replicas to stop count as stopping from then on.
  Actions decide(const DesiredReplicas& desired, Instant now);
  // The next time at which the decision or the report could change without any event.
  Instant next_change(Instant now) const;
  // Adds the replicas' state to `report`, whose `accepted` the caller has set to the number
  // admitted. Evicted replicas are subtracted from that. Once starts have been refused for two
  // minutes, it is also capped at the number that exist, so that the hub places the rest elsewhere.
  void fill_report(api::ReplicaReport& report, Instant now) const;

 private:
  void set_desired(const DesiredReplicas& desired, Instant now);
  bool is_failing(Instant now) const;
  bool is_blocked_by_old_replicas() const;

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
  std::set<std::string> short_of_;  // at the last refused start; cleared when replicas change
  std::string message_;
};

// By workload.
using ReplicaSets = std::map<std::string, ReplicaSet>;

// Adds an entry to `report` for each workload that the hub asks for, and for each that it no longer
// asks for but that still has replicas.
void describe_replicas(const DesiredByWorkload& desired_by_workload,
                       const AdmittedByWorkload& admitted_by_workload, const ReplicaSets& sets,
                       Instant now, api::NodeReport& report);

}  // namespace allot::agent
