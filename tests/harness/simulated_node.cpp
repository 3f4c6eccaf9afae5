#include "tests/harness/simulated_node.h"

#include "agent/config/breakdown_inputs.h"
#include "agent/config/hub_settings.h"
#include "agent/workloads/requests.h"
#include "api/json.h"

namespace allot::agent {

SimulatedNode::SimulatedNode(Amount cpu) {
  resize(cpu);
  crash();
}

void SimulatedNode::resize(Amount cpu) {
  *basis_.mutable_settings() = to_texts({{"preset", "", "none", "the test"}});
  *basis_.mutable_capacity() = {};
  basis_.mutable_capacity()->insert({{kCpu, cpu.count()}, {kMemory, (64_GiB).count()}});
  node_.allocatable = preview_breakdown(basis_, from_texts(last_good_.settings())).allocatable();
  next_pass_ = {};
}

void SimulatedNode::run_locally(Amount cpu) {
  node_.requested[kCpu] = cpu;
  next_pass_ = {};
}

void SimulatedNode::receive(const api::Bundle& bundle) {
  if (bundle.serial() <= bundle_.serial()) return;
  if (bundle.hash() != bundle_.hash()) bundles_.push_back(bundle);
  bundle_ = bundle;
  desired_ = desired_in(bundle);
  next_pass_ = {};
  const Breakdown breakdown = preview_breakdown(basis_, from_texts(bundle.settings()));
  const auto& excess = breakdown.excess_settings;
  settings_refusal_ = excess.empty() ? "" : excess[0].message;
  if (!settings_refusal_.empty()) return;
  last_good_ = bundle;
  node_.allocatable = breakdown.allocatable();
}

void SimulatedNode::crash() {
  const auto eviction_of = [this](const std::string& token) {
    return evicted_tokens_.contains(token) ? std::optional<std::string>{"by the test"}
                                           : std::nullopt;
  };
  runner_.emplace(clock_, static_cast<Launcher&>(*this), "/state", eviction_of, [] {});
  runner_->adopt_running();
  next_pass_ = {};
}

void SimulatedNode::evict(const std::string& service) {
  evicted_tokens_.insert(services_.extract(service).mapped().declared.token);
  next_pass_ = {};
}

std::int64_t SimulatedNode::serving(const std::string& workload, Instant now) const {
  return std::ranges::count_if(services_, [&](const auto& entry) {
    return entry.second.workload == workload &&
           now - entry.second.started_at >= std::chrono::seconds{2};
  });
}

void SimulatedNode::launch(Launch launch) {
  Availability now = node_;
  for (const auto& [name, service] : services_) add_to(now.requested, service.declared.resources);
  for (const auto& [workload, admitted] : admitted_) {
    if (!admitted.kept.runs()) add_to(now.requested, admitted.kept.total());
  }
  const Resources& requests = launch.declared.resources;
  if (const auto why = admission_refusal(now, requests))
    throw NoRoom{launch.name, *why, short_resources(now, requests)};
  const std::string& program = launch.service->executable;
  if (program == "/bin/false") return replies_.push_back({launch.done, failure("it failed")});
  services_[launch.name] = {launch.name.substr(0, launch.name.rfind('.')), program, launch.declared,
                            clock_.now()};
  replies_.push_back({launch.done});
}

void SimulatedNode::stop(const Workload& workload, Done done) {
  services_.erase(workload.name);
  replies_.push_back({done});
}

bool SimulatedNode::has_unit(const std::string& unit) const {
  return services_.contains(workload_name(unit));
}

std::map<std::string, Requests> SimulatedNode::launched() const {
  std::map<std::string, Requests> found;
  for (const auto& [name, service] : services_) found[name] = service.declared;
  return found;
}

void SimulatedNode::build_report() {
  report_.Clear();
  api::NodeStatus& status = *report_.mutable_status();
  Resources requested = node_.requested;
  for (const auto& [name, admitted] : admitted_) add_to(requested, admitted.kept.total());
  *status.mutable_allocatable() = api::to_quantities(node_.allocatable);
  *status.mutable_requested() = api::to_quantities(requested);
  status.mutable_bundle()->set_serial(bundle_.serial());
  status.mutable_bundle()->set_hash(bundle_.hash());
  api::Condition& overcommitted = *status.add_conditions();
  overcommitted.set_type(std::string(kOvercommitted.name));
  overcommitted.set_status(amount_of(requested, kCpu) > cpu() ? "True" : "False");
  report_.set_settings_refusal(settings_refusal_);
  report_.set_runs_commands(true);
  *report_.mutable_requested_locally() = api::to_quantities(node_.requested);
  describe_replicas(desired_, admitted_, runner_->sets(), clock_.now(), report_);
}

bool SimulatedNode::reconcile(Instant now) {
  if (now < next_pass_) return false;
  clock_.set(now);
  admitted_ = admit_replicas(desired_, admitted_, node_,
                             [](const DesiredReplicas&) { return std::nullopt; });
  // As in the agent, each finished start or stop is followed by another pass.
  do {
    for (const Reply& reply : std::exchange(replies_, {})) reply.done(reply.error);
    next_pass_ = runner_->reconcile(admitted_, "allot.slice");
  } while (!replies_.empty());
  const std::string before = api::canonical_bytes(report_);
  build_report();
  return api::canonical_bytes(report_) != before;
}

}  // namespace allot::agent
