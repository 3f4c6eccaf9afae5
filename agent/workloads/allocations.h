#pragma once

#include "agent/workloads/workload_lister.h"
#include "api/agent.pb.h"
#include "api/fields.h"
#include "lib/event/event_loop.h"
#include "resources/admission.h"

namespace allot::agent {

// What the node offers to new workloads, as of the last reconcile pass.
struct NodeOffer {
  Resources allocatable{};
  std::string slice{};                        // the workload slice's unit
  std::optional<std::string> not_ready{};     // why it admits nothing
  std::optional<std::string> only_reports{};  // why it starts no units
  bool charges_hugepages = false;             // the kernel counts them against memory limits
};

// Who asks for admission. Resources reserved for the hub's replicas do not count against a replica.
enum class Claimant { kLocalWork, kReplica };

// The one account of what is requested on this node. There are four kinds of entry:
//
//   running    a unit in the workload slice
//   starting   admitted by the launcher, and not yet running
//   external   admitted through the Admit call, for a process that its caller starts
//   reserved   admitted for the hub, for replicas that have no unit at the moment
class Allocations {
 public:
  // External entries are kept in the run directory, so they outlive allotd and end with the boot,
  // as their processes do. `on_change` runs when an external entry is added or removed, and when a
  // starting entry is removed. `observed` gives the pressures and the unowned memory as eviction
  // last saw them, since those change between passes.
  Allocations(cgroups::Machine machine, const std::string& run_dir,
              std::function<Availability()> observed, Action on_change);

  void set_offer(NodeOffer offer);
  const NodeOffer& offer() const { return offer_; }

  // These two read the slice afresh, and throw if the node is not ready.
  std::vector<Workload> list();
  Availability availability(Claimant claimant);

  // `running` and, as workloads without a unit, the external and reserved entries.
  std::vector<Workload> with_unitless(std::vector<Workload> running) const;
  // The node's availability, with only the work that the hub did not place counted as requested.
  Availability availability_for_hub(const std::vector<Workload>& running) const;

  void add_starting(const std::string& name, const Requests& requests) {
    starting_[name] = requests;
  }
  void remove_starting(const std::string& name);
  bool is_starting(const std::string& name) const { return starting_.contains(name); }
  // Books the requests of an Admit call, or throws NoRoom if they are refused. Repeating a call
  // changes nothing.
  void add_external(const api::AdmitRequest& request);
  void remove_external(const std::string& name);
  void set_reserved(std::vector<Workload> reserved) { reserved_ = std::move(reserved); }

 private:
  Availability after(const std::vector<Workload>& entries, Availability node) const;
  Amount measure_unowned(Amount last_seen);
  void save_external(std::map<std::string, Requests> external);

  cgroups::Machine machine_;
  std::string path_;
  std::function<Availability()> observed_;
  Action on_change_;
  NodeOffer offer_;
  std::optional<WorkloadLister> running_;
  std::map<std::string, Requests> starting_;
  std::map<std::string, Requests> external_;
  std::vector<Workload> reserved_;
};

}  // namespace allot::agent
