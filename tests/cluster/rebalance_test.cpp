#include <malloc.h>

#include "tests/harness/fake_fleet.h"
#include "tests/harness/folder.h"
#include "tests/harness/random_documents.h"
#include "tests/harness/seeded.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

constexpr const char* kRuns = "command: [/bin/web]\nrequests: {cpu: 1}\n";

std::string policy(const std::string& profiles, const std::string& rest = "") {
  return fmt::format("---\nkind: RebalancePolicy\nname: p\nprofiles: [{}]\n{}\n", profiles, rest);
}

std::string restoring(const std::string& name, const std::string& evictor) {
  return fmt::format("{{name: {}, evictor: {}, plugins: [RestoreDistribution]}},", name, evictor);
}

api::MoveList cycle(FakeFleet& fleet, Run run = Run::kForReal) {
  return fleet.hub->rebalance("", run, fleet.now);
}

// Everything starts on "old", and then "new" joins.
class Rebalance : public testing::Test, protected FakeFleet {
 protected:
  void start_with(const std::string& documents) {
    join("old", 16_cpus, {{"tier", "edge"}});
    apply(documents);
    converge();
    join("new", 16_cpus, {{"tier", "edge"}});
  }
};

TEST_F(Rebalance, StopsTheSourceOnlyWhenTheDestinationIsReady) {
  start_with(workload_text("web", 4, kRuns));
  EXPECT_EQ(cycle(*this).items_size(), 2);
  links.at("new").is_slow = true;
  advance(20s);
  EXPECT_EQ(node("old").services().size(), 4);
  links.at("new").is_slow = false;
  on_step = [&](const Decisions&) { EXPECT_GE(serving("web"), 4); };
  converge();
  EXPECT_EQ(node("old").services().size(), 2);
}

TEST_F(Rebalance, ObeysEachEvictorSetting) {
  start_with(workload_text("web", 2, std::string(kRuns) + "labels: {app: web}\npriority: 5"));
  for (const auto& [evictor, moves] : std::map<std::string, int>{{"{selector: {app: web}}", 1},
                                                                 {"{selector: {app: db}}", 0},
                                                                 {"{priorityThreshold: 6}", 1},
                                                                 {"{priorityThreshold: 5}", 0},
                                                                 {"{minAge: 30s}", 1},
                                                                 {"{minAge: 1h}", 0},
                                                                 {"{minReplicas: 2}", 1},
                                                                 {"{minReplicas: 3}", 0}}) {
    apply(policy(restoring("only", evictor)));
    EXPECT_EQ(cycle(*this, Run::kDry).items_size(), moves) << evictor;
  }
}

TEST_F(Rebalance, CapsTheMovesOfACycle) {
  start_with(workload_text("a", 8, kRuns) + workload_text("b", 8, kRuns));
  for (const auto& [caps, moves] : std::map<std::string, int>{
           {"{}", 8}, {"{perNode: 3}", 3}, {"{perWorkload: 1}", 2}, {"{total: 5}", 5}}) {
    apply(policy(restoring("only", "{}"), "maxMoves: " + caps));
    EXPECT_EQ(cycle(*this, Run::kDry).items_size(), moves) << caps;
  }
}

TEST_F(Rebalance, LeavesANodeThatNoLongerMatchesByItselfEachInterval) {
  start_with(workload_text("web", 3, std::string(kRuns) + "nodeSelector: {tier: edge}"));
  edit_node("label", "old", {{"tier", "core"}});
  converge();
  EXPECT_EQ(decisions("web"), (Counts{{"old", 3}}));
  apply(policy("{name: only, plugins: [LeaveUnmatchedNodes]}", "interval: 20s"));
  converge();
  EXPECT_EQ(decisions("web"), (Counts{{"new", 3}}));
}

TEST_F(Rebalance, TwoProfilesShareAPluginForAThousandCyclesInFlatMemory) {
  start_with(workload_text("web", 4, "labels: {app: web}") +
             workload_text("db", 4, "labels: {app: db}") +
             policy(restoring("web", "{selector: {app: web}, minReplicas: 2}") +
                    restoring("db", "{selector: {app: db}, minReplicas: 5}")));
  std::size_t heap_after_warming = 0;
  for (int round = 0; round < 1000; ++round) {
    if (round == 100) heap_after_warming = ::mallinfo2().uordblks;
    const api::MoveList moves = cycle(*this);
    ASSERT_EQ(moves.items_size(), 2) << round;
    for (const api::Move& move : moves.items()) ASSERT_EQ(move.workload(), "web");
    for (const char* action : {"drain", "uncordon"}) {
      advance(4s);
      edit_node(action, "new");
    }
    advance(1s);
    for (auto& [name, link] : links) link.node.forget_bundles();
  }
  EXPECT_LT(::mallinfo2().uordblks, heap_after_warming + (16 << 10));
}

std::string any_profiles(Dice& dice, Count floor) {
  std::string profiles;
  for (int next = dice.below(3); next >= 0; --next) {
    const int low = dice.below(60);
    const auto plugins = std::to_array<std::string>(
        {"RestoreDistribution", "LeaveUnmatchedNodes",
         fmt::format("{{name: LowNodeUtilization, thresholds: {{{0}: {1}}}, targetThresholds: "
                     "{{{0}: {2}}}}}",
                     next == 1 ? kMemory : kCpu, low, low + dice.below(40))});
    const int first = dice.below(3);
    profiles += fmt::format("{{name: p{}, evictor: {{minReplicas: {}}}, plugins: [{}, {}]}},", next,
                            floor, plugins.at(first), plugins.at(dice.below(3)));
  }
  return profiles;
}

void expect_all_fits(FakeFleet& fleet) {
  EXPECT_LE(api::from_quantities(fleet.hub->tenants.status_of("t").used()).at(kCpu), 12_cpus);
  for (const auto& [name, link] : fleet.links) {
    EXPECT_LE(amount_of(api::from_quantities(link.node.report().status().requested()), kCpu),
              link.node.cpu());
    for (const auto& one : link.node.report().replicas()) EXPECT_EQ(one.accepted(), one.count());
  }
}

TEST(Rebalancing, ConvergesWithinMinReplicasQuotaAndAllocatable) {
  int moves = 0;
  for_each_seed(300, [&](Dice& dice) {
    FakeFleet fleet;
    const auto join_some = [&] {
      for (int next = dice.below(3); next >= 0; --next) {
        const Amount cpu = (1_cpus).scaled(2 + dice.below(14), 1);
        fleet.join(fmt::format("n{}", fleet.links.size()), cpu,
                   {{"zone", fmt::format("z{}", dice.below(3))}});
      }
    };
    join_some();
    fleet.apply("{kind: Tenant, name: t, hard: {cpu: 12}}");
    const std::vector<std::string> names{"a", "b", "c", "d"};
    for (const std::string& name : names) {
      std::string rest = "command: [/bin/web]\n" + any_template(dice);
      rest += "distribution: " + any_distribution(dice);
      fleet.apply(workload_text(name, dice.below(10), rest + (name < "c" ? "\ntenant: t" : "")));
    }
    fleet.advance(5s);
    join_some();
    fleet.edit_node("label", "n0", {{"zone", fmt::format("z{}", dice.below(3))}});
    const Count floor = dice.below(4);
    fleet.apply(policy(any_profiles(dice, floor)));
    fleet.advance(20s);

    Counts least;
    for (const std::string& name : names) least[name] = std::min(fleet.serving(name), floor);
    fleet.on_step = [&](const Decisions&) {
      expect_all_fits(fleet);
      for (const std::string& name : names) EXPECT_GE(fleet.serving(name), least[name]) << name;
    };
    for (int cycles = 0;; ++cycles) {
      ASSERT_LT(cycles, 50);
      const std::string dry_run = cycle(fleet, Run::kDry).DebugString();
      const api::MoveList made = cycle(fleet);
      EXPECT_EQ(made.DebugString(), dry_run);
      if (made.items().empty()) break;
      moves += made.items_size();
      fleet.advance(12s);
    }
    for (const std::string& name : names)
      EXPECT_THAT(fleet.status(name).state(), testing::AnyOf("Complete", "Pending"));
  });
  EXPECT_GT(moves, 300);
}

}  // namespace
}  // namespace allot::cluster
