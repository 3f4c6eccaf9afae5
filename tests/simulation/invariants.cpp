#include "tests/simulation/invariants.h"

#include "api/json.h"
#include "cluster/scheduler/status.h"
#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

Amount cpu_of(const TemplateHandle& replica, Count count) {
  return count == 0 ? Amount{}
                    : parse_amount(kCpu, replica->spec.requests().at(kCpu)).scaled(count, 1);
}

}  // namespace

void Invariants::note_edits() {
  for (const auto& [name, placement] : fleet_.hub->planner.model().workloads) {
    edits_[{name, placement.spec.generation()}] = placement.spec;
  }
}

void Invariants::check_restart() {
  const auto& workloads = fleet_.hub->planner.model().workloads;
  for (const auto& [name, generation] : acknowledged_) {
    const auto found = workloads.find(name);
    if (found == workloads.end() || found->second.spec.generation() < generation ||
        api::canonical_bytes(found->second.spec) !=
            api::canonical_bytes(edits_.at({name, found->second.spec.generation()}))) {
      throw failure("the acknowledged generation {} of {} is lost", generation, name);
    }
  }
  check_requests(false);
}

void Invariants::check_bundle(const std::string& node, const api::Bundle& bundle) const {
  for (const api::Bundle::Entry& entry : bundle.entries()) {
    const api::WorkloadSpec& spec = edits_.at({entry.replica().workload(), entry.generation()});
    const auto is_for = [&](const char* group) {
      return api::canonical_bytes(template_of(spec, group)) ==
             api::canonical_bytes(entry.replica());
    };
    if (entry.count() > spec.replicas() || !(is_for("") || is_for("z1"))) {
      throw failure("a bundle for {} mixes generations of {}", node, spec.name());
    }
  }
}

void Invariants::check_requests(bool enforce) {
  const Model& model = fleet_.hub->planner.model();
  Amount usage;
  for (const auto& [name, id] : model.node_ids()) {
    Amount booked;
    for (const Placement* placement : model.node(id).placements) {
      const Binding& binding = placement->bindings.at(id);
      const Amount planned = cpu_of(binding.planned_template, binding.planned);
      booked += std::max(planned, cpu_of(binding.sent_template, binding.sent));
      if (placement->spec.tenant() == "t") usage += planned;
    }
    const Amount room =
        amount_of(model.node(id).allocatable, kCpu) - amount_of(model.node(id).local, kCpu);
    if (booked > std::max(std::exchange(booked_[name], booked), room) && enforce) {
      throw failure("a new placement overbooks {}: {}m of {}m", name, booked.count(), room.count());
    }
  }
  const Tenant& tenant = fleet_.hub->planner.tenants().at("t");
  const Amount hard = tenant.hard(model).at(kCpu);
  // Replicas of an older, larger template count as usage too, and new replicas may take over that
  // quota.
  const Amount before = std::exchange(usage_, std::max(usage, amount_of(tenant.used(), kCpu)));
  if (usage > std::max(before, hard) && enforce) {
    throw failure("a new placement exceeds the quota: {}m of {}m", usage.count(), hard.count());
  }
}

void Invariants::check_step(const Decisions& step) {
  for (const auto& [name, placement] : fleet_.hub->planner.model().workloads) {
    acknowledged_[name] = placement.spec.generation();
  }
  for (const auto& [node, bundle] : step.bundles) check_bundle(node, bundle);
  check_requests(true);
}

void Invariants::check_converged() const {
  for (const api::ConfigStatus& config : fleet_.hub->rollouts.statuses()) {
    if (config.state() != "Complete" && config.state() != "Halted") {
      throw failure("a config is not at rest: {}", api::to_sparse_json(config));
    }
  }
  for (const auto& [name, placement] : fleet_.hub->planner.model().workloads) {
    const api::WorkloadStatus status = fleet_.status(name);
    // A halted workload stays as it is until someone edits it.
    if (status.state() == "Halted" && status.pending() > 0) continue;
    const Count placed = status.replicas() - status.pending();
    if (status.state() != (status.pending() > 0 ? "Pending" : "Complete") ||
        (placement.rules.runs() && fleet_.serving(name) != placed)) {
      throw failure("{} is not at rest, with {} serving: {}", name, fleet_.serving(name),
                    api::to_sparse_json(status));
    }
  }
}

}  // namespace allot::cluster
