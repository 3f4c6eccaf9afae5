#include "cluster/manifests/load.h"
#include "cluster/scheduler/layout.h"
#include "cluster/scheduler/status.h"
#include "tests/harness/fake_fleet.h"
#include "tests/harness/folder.h"
#include "tests/harness/random_documents.h"
#include "tests/harness/seeded.h"

namespace allot::cluster {
namespace {

using testing::HasSubstr;

class Plan {
 public:
  explicit Plan(const std::string& documents) {
    load_documents(documents_of(documents), planner);
    planner.plan({});
  }

  void scale(const std::string& name, Count replicas) {
    api::WorkloadSpec spec = at(name).spec;
    spec.set_replicas(replicas);
    spec.set_generation(spec.generation() + 1);
    planner.set_workload(spec);
    planner.plan({});
  }
  const Placement& at(const std::string& name) const { return planner.model().workloads.at(name); }
  Counts of(const std::string& name) const {
    Counts counts;
    for (const auto& [node, binding] : at(name).bindings) {
      counts[planner.model().node(node).name] = binding.planned;
    }
    return counts;
  }
  std::map<std::string, Counts> all() const {
    std::map<std::string, Counts> counts;
    for (const auto& [name, placement] : planner.model().workloads) counts[name] = of(name);
    return counts;
  }

  Planner planner;
};

std::string node_text(const std::string& name, int cpus, const std::string& zone = "z0") {
  return fmt::format(
      "---\n{{kind: Node, name: {}, labels: {{zone: {}}}, allocatable: {{cpu: {}, memory: "
      "9Gi}}}}\n",
      name, zone, cpus);
}

// On nodes of 2, 4 and 10 cpus.
Plan dividing(Count replicas, const std::string& distribution) {
  return Plan{node_text("a", 2) + node_text("b", 4) + node_text("c", 10, "z1") +
              workload_text("w", replicas, "requests: {cpu: 1}\ndistribution: " + distribution)};
}

TEST(Division, FollowsEachPolicy) {
  EXPECT_EQ(dividing(6, "{}").of("w"), (Counts{{"a", 2}, {"b", 2}, {"c", 2}}));
  EXPECT_EQ(dividing(8, "{policy: proportional}").of("w"), (Counts{{"a", 1}, {"b", 2}, {"c", 5}}));
  EXPECT_EQ(dividing(4, "{policy: weighted, weights: {b: 3, c: 1}}").of("w"),
            (Counts{{"b", 3}, {"c", 1}}));
  EXPECT_EQ(dividing(12, "{policy: packed}").of("w"), (Counts{{"b", 2}, {"c", 10}}));
  EXPECT_EQ(dividing(12, "{policy: single}").of("w"), (Counts{{"c", 10}}));
  EXPECT_EQ(dividing(2, "{policy: replicate, by: zone}").of("w"),
            (Counts{{"a", 1}, {"b", 1}, {"c", 2}}));
}

TEST(Division, GivesWhatAFullGroupCannotTakeToTheOthers) {
  EXPECT_EQ(dividing(13, "{}").of("w"), (Counts{{"a", 2}, {"b", 4}, {"c", 7}}));
}

TEST(Division, KeepsToItsCapsAndSaysWhich) {
  EXPECT_EQ(dividing(9, "{maxGroups: 1}").of("w"), (Counts{{"c", 9}}));
  EXPECT_EQ(dividing(7, "{minPerGroup: 3}").of("w").count("a"), 0);
  EXPECT_THAT(dividing(9, "{by: zone, maxPerGroup: 4}").at("w").reason, HasSubstr("maxPerGroup"));
  EXPECT_THAT(dividing(4, "{maxPerNode: 1}").at("w").reason, HasSubstr("3 at maxPerNode"));
  EXPECT_THAT(dividing(1, "{by: rack}").at("w").reason, HasSubstr("no node has the label rack"));
}

TEST(Division, SpreadsTheLeftoversOfManyWorkloads) {
  std::string documents;
  for (int node = 0; node < 10; ++node) documents += node_text(fmt::format("n{}", node), 1);
  for (int next = 0; next < 1000; ++next)
    documents += workload_text(fmt::format("w{}", next), 1, "");
  const Plan plan{documents};
  for (const auto& [name, id] : plan.planner.model().node_ids()) {
    EXPECT_NEAR(plan.planner.model().node(id).placements.size(), 100, 40) << name;
  }
}

std::vector<std::string> any_documents(Dice& dice) {
  std::vector<std::string> documents;
  for (int node = dice.below(8); node >= 0; --node) {
    const int cpus = 1 + dice.below(12);
    documents.push_back(
        node_text(fmt::format("n{}", node), cpus, fmt::format("z{}", dice.below(3))));
  }
  for (int next = dice.below(5); next >= 0; --next) {
    std::string rest = any_template(dice);
    rest += "distribution: " + any_distribution(dice);
    documents.push_back(workload_text(fmt::format("w{}", next), dice.below(15), rest));
  }
  return documents;
}

std::string joined(const std::vector<std::string>& documents) {
  return fmt::format("{}", fmt::join(documents, ""));
}

void expect_within_rules(const Plan& plan, const Placement& placement) {
  const api::WorkloadStatus status = decisions_of(plan.planner.model(), placement);
  const Rules& rules = placement.rules;
  Count placed = 0;
  for (const auto& group : status.groups()) {
    placed += group.replicas();
    EXPECT_LE(group.replicas(), rules.max_per_group);
    EXPECT_GE(group.replicas(), rules.min_per_group);
    EXPECT_GT(rules.weight_of(group.name()), 0);
  }
  EXPECT_LE(status.groups_size(), rules.max_groups);
  for (const auto& one : status.decisions()) EXPECT_LE(one.replicas(), rules.max_per_node);
  const Count asked = placed + status.pending();
  if (rules.division != Division::kReplicate) {
    EXPECT_EQ(asked, placement.spec.replicas());
  }
  EXPECT_EQ(status.reason().empty(), status.pending() == 0);
}

TEST(Planning, OverbooksNoNodeAndAccountsForEveryReplica) {
  for_each_seed(1000, [](Dice& dice) {
    const Plan plan{joined(any_documents(dice))};
    const Model& model = plan.planner.model();
    std::map<NodeId, Resources> booked;
    for (const auto& [name, placement] : model.workloads) {
      expect_within_rules(plan, placement);
      for (const auto& [node, binding] : placement.bindings) {
        EXPECT_TRUE(api::matches(placement.rules.selector, model.node(node).labels));
        const auto replica =
            template_of(placement.spec, std::string(model.group_name(placement.rules, node)));
        for (const auto& [resource, amount] : api::from_quantities(replica.requests())) {
          booked[node][resource] += amount.scaled(binding.planned, 1);
          EXPECT_LE(booked[node][resource], model.node(node).allocatable.at(resource));
        }
      }
    }
  });
}

TEST(Planning, CountsRoomExactlyAtAnySize) {
  for_each_seed(3000, [](Dice& dice) {
    const Amount size = dice.up_to(Amount{std::int64_t{1} << (10 + dice.below(40))}) + 1_KiB;
    const Count fit = 1 + dice.below(900);
    const Amount memory = size.scaled(fit + 1, 1) - (dice.flip() ? size : Amount{1});
    const Plan plan{
        fmt::format("{{kind: Node, name: n, allocatable: {{memory: {}}}}}\n", memory.count()) +
        workload_text("w", 0, fmt::format("requests: {{memory: {}}}", size.count()))};
    EXPECT_EQ(Layout(plan.planner.model(), plan.at("w")).rooms(), std::vector{fit});
  });
}

TEST(Planning, DoesNotDependOnTheOrderOfItsInput) {
  for_each_seed(500, [](Dice& dice) {
    std::vector<std::string> documents = any_documents(dice);
    const Plan first{joined(documents)};
    for (std::string& one : documents) std::swap(one, documents[dice.below(documents.size())]);
    EXPECT_EQ(Plan{joined(documents)}.all(), first.all());
  });
}

void expect_kept(const Counts& smaller, Counts larger) {
  for (const auto& [node, count] : smaller) EXPECT_LE(count, larger[node]) << node;
}

TEST(Planning, ScalingOrAddingANodeMovesNoReplica) {
  for_each_seed(1000, [](Dice& dice) {
    Plan plan{joined(any_documents(dice))};
    const auto before = plan.all();
    for (const auto& [name, counts] : before) plan.scale(name, plan.at(name).spec.replicas());
    EXPECT_EQ(plan.all(), before);

    const Count more = plan.at("w0").spec.replicas() + 1 + dice.below(9);
    plan.scale("w0", more);
    for (const auto& [name, counts] : before) expect_kept(counts, plan.of(name));
    const Counts grown = plan.of("w0");
    plan.scale("w0", dice.below(more));
    expect_kept(plan.of("w0"), grown);

    const auto shrunk = plan.all();
    plan.planner.set_node("new", {.labels = {{"zone", "z0"}},
                                  .allocatable = {{kCpu, 64_cpus}, {kMemory, 64_GiB}},
                                  .online = true});
    plan.planner.plan({});
    for (const auto& [name, counts] : shrunk) expect_kept(counts, plan.of(name));
  });
}

}  // namespace
}  // namespace allot::cluster
