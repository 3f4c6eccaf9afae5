#include "tests/harness/fake_fleet.h"
#include "tests/harness/folder.h"
#include "tests/harness/random_documents.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string web(Count replicas, const std::string& version = "/bin/v1",
                const std::string& rest = "requests: {cpu: 1}") {
  return workload_text("web", replicas, fmt::format("command: [{}]\n{}", version, rest));
}

// Four nodes of 8 cpus.
class FleetTest : public testing::Test, protected FakeFleet {
 protected:
  FleetTest() {
    for (const char* name : {"a", "b", "c", "d"}) join(name, 8_cpus);
  }
  void change(const std::string& documents) {
    apply(documents);
    converge();
  }
  // The fewest replicas of "web" that serve at any moment from now on.
  const Count& watch_serving() {
    fewest_ = serving("web");
    on_step = [this](const Decisions&) { fewest_ = std::min(fewest_, serving("web")); };
    return fewest_;
  }
  std::vector<std::size_t> received() const {
    std::vector<std::size_t> counts;
    for (const auto& [name, link] : links) counts.push_back(link.node.bundles().size());
    return counts;
  }
  Count running(const std::string& program) const {
    Count count = 0;
    for (const auto& [name, link] : links) {
      for (const auto& [unit, service] : link.node.services()) {
        count += service.program == program ? 1 : 0;
      }
    }
    return count;
  }

 private:
  Count fewest_ = 0;
};

TEST_F(FleetTest, ATemplateRollsWithinMaxUnavailableByOneBundleForEachNode) {
  change(web(12));
  const Count& fewest = watch_serving();
  change(web(16, "/bin/v2", "requests: {cpu: 2}\nmaxUnavailable: 2"));
  EXPECT_EQ(running("/bin/v2"), 16);
  EXPECT_EQ(running("/bin/v1"), 0);
  EXPECT_GE(fewest, 10);
  EXPECT_THAT(received(), ElementsAre(3, 3, 3, 3));  // an empty one, then one for each edit
}

TEST_F(FleetTest, ARollWaitsForReplicasThatAreStillStarting) {
  const std::string slow = "requests: {cpu: 1}\nmaxUnavailable: 1\nreadyAfter: 60s";
  apply(web(12, "/bin/v1", slow));
  for (int ticks = 0; ticks < 20; ++ticks) tick(5s);
  apply(web(16, "/bin/v1", slow));
  for (int ticks = 0; ticks < 3; ++ticks) tick(5s);
  apply(web(16, "/bin/v2", slow));
  for (int ticks = 0; ticks < 3; ++ticks) tick(5s);
  EXPECT_EQ(running("/bin/v1"), 16);
}

TEST_F(FleetTest, ARollHaltsWhenNewReplicasFailAndResumesWhenFixed) {
  change(web(12));
  const Count& fewest = watch_serving();
  apply(web(12, "/bin/false"));
  advance(30min);
  EXPECT_EQ(status("web").state(), "Halted");
  EXPECT_THAT(status("web").message(), HasSubstr("it failed"));
  change(web(12, "/bin/v3"));
  EXPECT_EQ(running("/bin/v3"), 12);
  EXPECT_EQ(fewest, 9);
}

TEST_F(FleetTest, OneLargeReplicaRollsToManySmallOnes) {
  change(web(4, "/bin/v1", "requests: {cpu: 8}"));
  change(web(32, "/bin/v2", "requests: {cpu: 1}\nmaxUnavailable: 1"));
  EXPECT_EQ(running("/bin/v2"), 32);
}

TEST_F(FleetTest, AnEditThatCannotFitKeepsTheOldReplicas) {
  change(web(8));
  change(web(8, "/bin/v2", "requests: {cpu: 100}"));
  EXPECT_EQ(status("web").state(), "Halted");
  EXPECT_EQ(running("/bin/v1"), 8);
}

TEST_F(FleetTest, ADrainStartsEachReplacementFirst) {
  change(web(8));
  const Count& fewest = watch_serving();
  edit_node("drain", "a");
  converge();
  EXPECT_TRUE(node("a").services().empty());
  EXPECT_EQ(fewest, 8);
}

TEST_F(FleetTest, AHubsRestartStopsNothingThatAHaltedEditOrAMoveKeeps) {
  change(web(8));
  const Count& fewest = watch_serving();
  const auto restart_with_slow_links = [&] {
    restart_hub();
    for (const bool is_slow : {true, false}) {
      for (auto& [name, link] : links) link.is_slow = is_slow;
      advance(5s);
    }
    converge();
  };
  change(web(8, "/bin/v1", "requests: {cpu: 1}\nnodeSelector: {no: where}"));
  restart_with_slow_links();
  change(web(8));
  edit_node("drain", "a");
  tick(1s);
  restart_with_slow_links();
  EXPECT_TRUE(node("a").services().empty());
  EXPECT_EQ(fewest, 8);
}

TEST_F(FleetTest, ReplicasThatAHaltedEditKeepsStillUseQuota) {
  const std::string shop = "tenant: shop\nrequests: {cpu: 1}";
  change("{kind: Tenant, name: shop, hard: {cpu: 8}}\n" + web(8, "/bin/v1", shop));
  change(web(8, "/bin/v1", shop + "\nnodeSelector: {no: where}") + workload_text("more", 8, shop));
  EXPECT_EQ(status("more").pending(), 8);
  restart_hub();
  converge();
  EXPECT_EQ(status("more").pending(), 8);
}

TEST_F(FleetTest, ARelabelledNodeKeepsItsReplicasUntilTheirGroupHasOthers) {
  for (const char* name : {"a", "b"}) edit_node("label", name, {{"zone", "one"}});
  change(
      web(4, "/bin/v1", "nodeSelector: {zone: one}\ndistribution: {policy: replicate, by: zone}"));
  const Count& fewest = watch_serving();
  edit_node("label", "a", {{"zone", "two"}});
  converge();
  EXPECT_EQ(decisions("web"), (Counts{{"b", 4}}));
  EXPECT_EQ(fewest, 4);
}

TEST_F(FleetTest, AReplicatedEditThatWaitsForQuotaIsPendingInEveryGroup) {
  const std::string rest = "tenant: shop\ndistribution: {policy: replicate}\nrequests: {cpu: ";
  change("{kind: Tenant, name: shop, hard: {cpu: 4}}\n" + web(1, "/bin/v1", rest + "1}"));
  change(web(3, "/bin/v1", rest + "2}"));
  EXPECT_EQ(status("web").pending(), 8);
}

TEST_F(FleetTest, ANewDistributionLeavesHealthyReplicasOnANodeInBackoff) {
  change(web(8));
  node("a").evict(std::string{node("a").services().begin()->first});
  converge();
  change(web(8, "/bin/v1", "requests: {cpu: 1}\ndistribution: {maxPerNode: 7}"));
  EXPECT_EQ(decisions("web")["a"], 1);
}

TEST_F(FleetTest, AShrunkNodeGivesUpTheLowestPriorityAndNoMoreThanItMust) {
  change(web(8) + workload_text("db", 8, "requests: {cpu: 1}\npriority: 5"));
  const Count& fewest = watch_serving();
  node("a").resize(3_cpus);
  converge();
  EXPECT_EQ(decisions("web").at("a"), 1);
  EXPECT_EQ(decisions("db").at("a"), 2);
  EXPECT_EQ(fewest, 8);
}

TEST_F(FleetTest, LocalWorkCountsAndAReplicaThatLosesTheRaceGoesElsewhere) {
  links.at("a").is_slow = true;
  node("a").run_locally(7_cpus);
  apply(web(8));
  advance(3s);
  EXPECT_EQ(decisions("web").at("a"), 2);
  links.at("a").is_slow = false;
  converge();
  EXPECT_EQ(decisions("web").at("a"), 1);
  EXPECT_EQ(serving("web"), 8);
}

TEST_F(FleetTest, AnEvictedReplicaIsPlacedElsewhere) {
  change(web(4));
  node("a").evict(std::string{node("a").services().begin()->first});
  advance(10min);
  EXPECT_EQ(decisions("web").count("a"), 0);
  EXPECT_EQ(serving("web"), 4);
}

TEST_F(FleetTest, ABriefSilenceMovesNothingAndALongOneDoes) {
  change(web(4));
  const auto before = received();
  links.at("a").is_cut = true;
  advance(2min);
  links.at("a").is_cut = false;
  converge();
  EXPECT_EQ(received(), before);

  links.at("a").is_cut = true;
  advance(3min);
  EXPECT_EQ(serving("web"), 5);
  links.at("a").is_cut = false;
  converge();
  EXPECT_TRUE(node("a").services().empty());
}

TEST_F(FleetTest, WhileMostAreSilentNoneIsLostYetPlacementGoesOn) {
  change("{kind: Tenant, name: shop, hard: {cpu: 50%}}\n" + web(4));
  for (const char* name : {"a", "b", "c"}) links.at(name).is_cut = true;
  advance(1h);
  EXPECT_EQ(decisions("web").size(), 4);
  EXPECT_EQ(hub->tenants.status_of("shop").hard().at(kCpu), "16");
  change(workload_text("new", 2, ""));
  EXPECT_EQ(decisions("new"), (Counts{{"d", 2}}));
}

TEST_F(FleetTest, ARestartedHubWaitsTheFullTimeBeforeANodeIsLost) {
  change(web(4));
  links.at("a").is_cut = true;
  advance(2min);
  restart_hub();
  advance(100s);
  EXPECT_EQ(decisions("web").count("a"), 1);
  converge();
  EXPECT_EQ(decisions("web").count("a"), 0);
}

TEST_F(FleetTest, AConvergedFleetWritesNothing) {
  change(web(4));
  on_step = [](const Decisions& step) { EXPECT_TRUE(step.writes.empty() && step.bundles.empty()); };
  advance(10min);
}

TEST_F(FleetTest, ALoweredQuotaBlocksOnlyGrowth) {
  const std::string shop = "tenant: shop\nrequests: {cpu: 1}";
  change("{kind: Tenant, name: shop, hard: {cpu: 8}}\n" + web(8, "/bin/v1", shop));
  change("{kind: Tenant, name: shop, hard: {cpu: 2}}");
  EXPECT_EQ(serving("web"), 8);
  edit_node("drain", "a");
  links.at("b").is_cut = true;
  advance(4min);
  links.at("b").is_cut = false;
  restart_hub();
  change(web(8, "/bin/v2", shop));
  EXPECT_EQ(running("/bin/v2"), 8);
  change(web(9, "/bin/v2", shop));
  EXPECT_THAT(status("web").reason(), HasSubstr("quota of tenant shop is 2, and 8 is used"));
  change(web(9, "/bin/v3", "tenant: shop\nrequests: {cpu: 1500m}"));
  EXPECT_EQ(running("/bin/v2"), 8);
  change("{kind: Tenant, name: shop, hard: {cpu: 14}}");
  EXPECT_EQ(running("/bin/v3"), 9);
}

TEST_F(FleetTest, ALimitRangeFillsInTheRequest) {
  change("{kind: Tenant, name: shop, hard: {cpu: 8}, limitRange: {default: {cpu: 250m}}}\n" +
         web(4, "/bin/v1", "tenant: shop"));
  EXPECT_EQ(hub->tenants.status_of("shop").used().at(kCpu), "1");
}

TEST_F(FleetTest, AReportWithoutAllocatableCountsAsItsCapacity) {
  api::NodeReport report;
  (*report.mutable_status()->mutable_capacity())[kCpu] = "5";
  hub->registry.record_report("a", report, true, now);
  EXPECT_EQ(hub->registry.status_of(hub->registry.at("a")).allocatable().at(kCpu), "5");
}

TEST_F(FleetTest, AnEditThatNamesNoCountKeepsTheScale) {
  change(web(3));
  change("{kind: Workload, name: web, command: [/bin/v2]}");
  EXPECT_EQ(running("/bin/v2"), 3);
}

TEST_F(FleetTest, AWorkloadSaysWhatItWaitsFor) {
  change(web(40));
  EXPECT_EQ(status("web").state(), "Pending");
  links.at("c").is_cut = true;
  change(web(32, "/bin/v2"));
  EXPECT_EQ(status("web").message(), "it waits for c, which is not ready");
}

TEST_F(FleetTest, AShareOfUnlimitedPodsIsNoLimit) {
  change("{kind: Tenant, name: shop, hard: {pods: 50%}}\n" + web(4, "/bin/v1", "tenant: shop"));
  EXPECT_EQ(serving("web"), 4);
}

TEST(Registry, TakesFiftyThousandNodesAndNoMore) {
  FakeFleet fleet;
  const auto join = [&](int number) {
    const std::string name = fmt::format("n{}", number);
    return refusal_of([&] { fleet.hub->registry.join(name, name, {}, fleet.now); });
  };
  for (int number = 0; number < 100'000; ++number) {
    ASSERT_EQ(join(number), number < 50'000 ? "" : "the limit is 50000 nodes");
  }
}

TEST_F(FleetTest, ATenantCannotUseUpTheFleetsLimits) {
  change("{kind: Tenant, name: shop}");
  const auto refusal = [&](const std::string& documents) {
    return refusal_of([&] { cluster::apply(*hub, {"shop"}, documents_of(documents), {}); });
  };
  EXPECT_THAT(refusal(web(200'000)), HasSubstr("100000 replicas"));
  EXPECT_THAT(refusal(web(30'000, "a", "distribution: {policy: replicate}")),
              HasSubstr("100000 replicas"));
  EXPECT_THAT(refusal(web(1, "a", "requests: {a.example/b: 1}")), HasSubstr("no node offers"));
  EXPECT_THAT(refusal(web(1, "+sh")), HasSubstr("is not a program"));
  const auto copied = [](const std::string& name, int groups) {
    std::string rest = "environment: {A: " + std::string(15'000, 'x') + "}\noverrides: {";
    for (int group = 0; group < groups; ++group) rest += fmt::format("g{}: {{}}, ", group);
    return workload_text(name, 0, rest + "}");
  };
  EXPECT_THAT(refusal(copied("w", 100)), HasSubstr("limit of 256 KiB"));
  std::string many;
  for (int next = 0; next < 30; ++next) many += copied(fmt::format("w{}", next), 12);
  EXPECT_THAT(refusal(many), HasSubstr("4 MiB"));
}

}  // namespace
}  // namespace allot::cluster
