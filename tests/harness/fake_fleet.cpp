#include "tests/harness/fake_fleet.h"

#include "cluster/scheduler/status.h"

namespace allot::cluster {

std::vector<Document> documents_of(const std::string& text) {
  return read_fleet_documents(std::array{api::ManifestFile{"test", text}}, api::kLargestPlan);
}

agent::SimulatedNode& FakeFleet::join(const std::string& name, Amount cpu,
                                      const api::Labels& labels) {
  hub->registry.join(name, "key of " + name, labels, now);
  hub->rollouts.initialize_node(name);
  links.try_emplace(name, cpu);
  advance(std::chrono::seconds{2});
  return node(name);
}

void FakeFleet::apply(const std::string& documents) {
  cluster::apply(*hub, {}, documents_of(documents), {});
}

void FakeFleet::edit_node(const std::string& action, const std::string& name,
                          const api::Labels& labels) {
  api::NodeEdit edit;
  edit.set_action(action);
  edit.add_names(name);
  edit.mutable_labels()->insert(labels.begin(), labels.end());
  edit_nodes(*hub, edit);
}

void FakeFleet::restart_hub() {
  hub.emplace(store, Timing{}, now);
  for (auto& [name, link] : links) link.is_open = false;
}

void FakeFleet::exchange(const std::string& name, Link& link) {
  link.is_open &= !link.is_cut;
  if (!link.is_open) {
    link.down.clear();
    link.up.clear();
  }
  for (; !link.is_slow && !link.down.empty(); link.down.pop_front())
    link.node.receive(link.down[0]);
  const bool has_changed = link.node.reconcile(now.steady);
  if (link.is_cut) return;
  const bool is_first = !std::exchange(link.is_open, true);
  link.up.emplace_back(has_changed || is_first ? link.node.report() : api::NodeReport{}, is_first);
  for (; !link.is_slow && !link.up.empty(); link.up.pop_front()) {
    hub->registry.record_report(name, std::move(link.up[0].first), link.up[0].second, now);
  }
}

void FakeFleet::tick(Duration length, Write write) {
  now = {now.steady + length, now.wall + length};
  for (auto& [name, link] : links) exchange(name, link);
  for (const std::string& name : hub->registry.check_heartbeats(now))
    links.at(name).is_open = false;
  const Decisions decided = hub->step(now);
  if (write == Write::kLost) return restart_hub();
  for (const auto& [key, value] : decided.writes) {
    store.erase(key);
    if (value) store[key] = *value;
  }
  if (write == Write::kStoredUnsent) return restart_hub();
  for (const auto& [name, bundle] : decided.bundles) links.at(name).down.push_back(bundle);
  on_step(decided);
}

void FakeFleet::advance(Duration time) {
  for (const Instant end = now.steady + time; now.steady < end;) tick(std::chrono::seconds{1});
}

api::WorkloadStatus FakeFleet::status(const std::string& workload) const {
  const Model& model = hub->planner.model();
  return status_of(model, model.workloads.at(workload));
}

Counts FakeFleet::decisions(const std::string& workload) const {
  Counts counts;
  for (const auto all = status(workload); const auto& one : all.decisions()) {
    counts[one.node()] = one.replicas();
  }
  return counts;
}

Count FakeFleet::serving(const std::string& workload) const {
  Count count = 0;
  for (const auto& [name, link] : links) count += link.node.serving(workload, now.steady);
  return count;
}

}  // namespace allot::cluster
