#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/fleet/replica_set.h"
#include "api/fields.h"

namespace allot {

// An agent's own decisions, over services that start and stop at once. One whose command is
// /bin/false ends as soon as it has started.
class FakeNode {
 public:
  struct Service {
    api::ReplicaTemplate replica;
    std::uint64_t hash = 0;
    Amount cpu;
    Instant started_at;
  };

  explicit FakeNode(Amount cpu) { resize(cpu); }

  void resize(Amount cpu);
  void run_locally(Amount cpu);
  void hear(const api::Bundle& bundle);
  // Only the agent: its services, and what it has stored, stay.
  void crash();
  void evict(const std::string& service, Instant now);

  // Returns whether the report has changed.
  bool pass(Instant now);
  const api::NodeReport& report() const { return report_; }

  // In order; one that it had already does not count.
  const std::vector<api::Bundle>& bundles() const { return bundles_; }
  void forget_bundles() { bundles_.clear(); }
  const std::map<std::string, Service>& services() const { return services_; }
  // Those that have run for as long as readiness takes.
  std::int64_t serving(const std::string& workload, Instant now) const;
  Amount cpu() const { return room_.allocatable.at(kCpu); }

 private:
  Amount taken() const;
  void run(const std::string& workload, const Order& order, ReplicaSet& set, Instant now);
  void describe(Instant now);

  api::Basis basis_;
  Room room_;
  api::Bundle bundle_;
  api::Bundle last_good_;  // for its settings
  std::string settings_refusal_;
  std::vector<api::Bundle> bundles_;
  Orders orders_;
  Acceptances acceptances_;
  ReplicaSets sets_;
  std::map<std::string, Service> services_;
  int started_ = 0;
  Instant next_pass_;
  api::NodeReport report_;
};

}  // namespace allot
