// The planner and the rebalancer alone. Usage: planning_bench NODES TENANTS REPLICAS-PER-NODE
// There are as many workloads as nodes. It prints its times, in seconds, as JSON.

#include <fmt/format.h>
#include <sys/resource.h>

#include "cluster/manifests/load.h"
#include "cluster/rebalance/rebalancer.h"
#include "lib/command_line/program.h"
#include "tests/harness/dice.h"
#include "tests/harness/fake_fleet.h"

namespace allot::cluster {
namespace {

constexpr int kClusters = 20;

// The processor time that `step` takes. A busy machine disturbs that less than the elapsed time.
template <typename Step>
double seconds_of(const Step& step) {
  const std::clock_t began = std::clock();
  step();
  return static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC;
}

// Each policy in turn, over clusters and over nodes. Their sizes average `mean`.
std::string workload_text(int number, int mean, int tenants, Dice& dice) {
  constexpr auto kPercents = std::to_array({1, 4, 10, 25, 60, 100, 500});
  constexpr auto kPolicies = std::to_array(
      {"{}", "{by: cluster}", "{policy: proportional}", "{policy: proportional, by: cluster}",
       "{policy: packed}", "{policy: packed, by: cluster}", "{policy: single, by: cluster}",
       "{policy: replicate, by: cluster, maxGroups: 1}",
       "{policy: weighted, by: cluster, weights: {c0: 3, c1: 2, c7: 2, c9: 1, c12: 1}}"});
  const int replicas = std::max(mean * kPercents.at(number % kPercents.size()) / 100, 1);
  const int millicores = 50 << dice.below(4);
  return fmt::format(
      "---\n{{kind: Workload, name: w{}, replicas: {}, requests: {{cpu: {}m, memory: {}Mi}}, "
      "distribution: {}{}}}\n",
      number, replicas, millicores, 64 << dice.below(4), kPolicies.at(number % kPolicies.size()),
      tenants == 0 ? "" : fmt::format(", tenant: t{}", number % tenants));
}

std::string fleet_text(int nodes, int tenants, int mean) {
  Dice dice{1};
  std::string text;
  for (int next = 0; next < nodes; ++next) {
    const int cpus = 32 << dice.below(3);
    text += fmt::format(
        "---\n{{kind: Node, name: n{}, labels: {{cluster: c{}}}, allocatable: {{cpu: {}, memory: "
        "{}Gi}}}}\n",
        next, next % kClusters, cpus, 4 * cpus);
    text += workload_text(next, mean, tenants, dice);
  }
  for (int next = 0; next < tenants; ++next) {
    text += fmt::format("---\n{{kind: Tenant, name: t{}, hard: {{cpu: 5%, memory: 5%}}}}\n", next);
  }
  return text;
}

double slowest_change(Planner& planner) {
  double slowest = 0;
  // Every size with every policy.
  for (int next = 0; next < 63; ++next) {
    api::WorkloadSpec spec = planner.model().workloads.at(fmt::format("w{}", next)).spec;
    spec.set_replicas(spec.replicas() * 2);
    (*spec.mutable_requests())[kMemory] = "100Mi";
    spec.set_generation(2);
    slowest = std::max(slowest, seconds_of([&] {
                         planner.set_workload(spec);
                         planner.plan({});
                         planner.take_changes();
                       }));
  }
  return slowest;
}

void report_all_ready(Planner& planner) {
  for (const auto& [name, id] : planner.model().node_ids()) {
    api::NodeReport report;
    for (const Placement* placement : planner.model().node(id).placements) {
      const Binding& binding = placement->bindings.at(id);
      api::ReplicaReport& one = *report.add_replicas();
      one.set_workload(placement->name());
      one.set_replica_hash(binding.sent_template->hash);
      one.set_count(binding.sent);
      one.set_accepted(binding.sent);
      one.set_ready(binding.sent);
    }
    planner.observe(id, report.replicas());
  }
}

// With every plugin, and caps that never end it early.
double rebalancing_cycle(Planner& planner, int& moves) {
  const auto documents = documents_of(
      "{kind: RebalancePolicy, name: p, maxMoves: {total: 10000}, profiles: [{name: p, plugins: "
      "[RestoreDistribution, LeaveUnmatchedNodes, {name: LowNodeUtilization, thresholds: {cpu: 5}, "
      "targetThresholds: {cpu: 50}}]}]}");
  const Rebalancer policy{std::get<api::RebalancePolicy>(documents[0].spec)};
  return seconds_of(
      [&] { moves = rebalance(planner, std::array{&policy}, Run::kDry, {}).items_size(); });
}

int run(const std::vector<std::string>& words) {
  const std::string text =
      fleet_text(std::stoi(words.at(0)), std::stoi(words.at(1)), std::stoi(words.at(2)));
  if (words.size() > 3) {
    fmt::print("{}", text);
    return 0;
  }
  const auto documents = documents_of(text);
  Planner planner;
  const double plan = seconds_of([&] {
    load_documents(documents, planner);
    planner.plan({});
    planner.take_changes();
  });
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  Count placed = 0;
  for (const auto& [name, placement] : planner.model().workloads) placed += placement.placed;
  report_all_ready(planner);
  int moves = 0;
  const double cycle = rebalancing_cycle(planner, moves);
  fmt::print(
      R"({{"placed": {}, "plan": {}, "mebibytes": {}, "cycle": {}, "moves": {}, "change": {}}})"
      "\n",
      placed, plan, usage.ru_maxrss >> 10, cycle, moves, slowest_change(planner));
  return 0;
}

}  // namespace
}  // namespace allot::cluster

int main(int count, char** words) {
  return allot::run_program("planning_bench", count, words, allot::cluster::run);
}
