#pragma once

#include "agent/hub_client/replica_runner.h"
#include "tests/harness/fake_clock.h"

namespace allot::agent {

// A node for fleets of any size: the agent's real replica admission and ReplicaRunner, over
// services that exist only in memory. A service whose command is /bin/false fails to start.
class SimulatedNode final : private Launcher {
 public:
  struct Service {
    std::string workload;
    std::string program;
    Requests declared;
    Instant started_at;

    Amount cpu() const { return amount_of(declared.resources, kCpu); }
  };

  explicit SimulatedNode(Amount cpu);
  SimulatedNode(const SimulatedNode&) = delete;

  void resize(Amount cpu);
  void run_locally(Amount cpu);
  void receive(const api::Bundle& bundle);
  // Restarts the agent. Its services, and what it has stored, stay.
  void crash();
  void evict(const std::string& service);

  // Starts and stops services, if anything is due. Returns whether the report has changed.
  bool reconcile(Instant now);
  const api::NodeReport& report() const { return report_; }

  // The bundles that it has received, in order, without repeats.
  const std::vector<api::Bundle>& bundles() const { return bundles_; }
  void forget_bundles() { bundles_.clear(); }
  const std::map<std::string, Service>& services() const { return services_; }
  // How many services of a workload have run for long enough to be ready.
  std::int64_t serving(const std::string& workload, Instant now) const;
  Amount cpu() const { return node_.allocatable.at(kCpu); }

 private:
  struct Reply {
    Done done;
    Outcome error{};
  };

  void launch(Launch launch) override;
  void stop(const Workload& workload, Done done) override;
  void set_slice_limits(const std::string& /*slice*/, const Limits& /*limits*/,
                        Done done) override {
    replies_.push_back({done});
  }
  bool is_name_in_use(const std::string& name) const override { return services_.contains(name); }
  bool has_unit(const std::string& unit) const override;
  std::map<std::string, Requests> launched() const override;

  void build_report();

  FakeClock clock_;
  api::Basis basis_;
  Availability node_;  // counts only local work
  api::Bundle bundle_;
  api::Bundle last_good_;  // the last bundle whose settings were accepted
  std::string settings_refusal_;
  std::vector<api::Bundle> bundles_;
  DesiredByWorkload desired_;
  AdmittedByWorkload admitted_;
  std::optional<ReplicaRunner> runner_;
  std::map<std::string, Service> services_;
  std::set<std::string> evicted_tokens_;
  std::vector<Reply> replies_;  // to the runner's calls, not yet given
  Instant next_pass_;
  api::NodeReport report_;
};

}  // namespace allot::agent
