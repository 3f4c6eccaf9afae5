// Which workload goes, and that nothing keeps the agent from seeing or ending it.

#include "lib/files/files.h"
#include "tests/harness/test_node.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kLeakEvicted = "Evicted leak allocatableMemory.available";
constexpr const char* kAt200 = "allocatable: {memory: 200Mi}\n";
constexpr const char* kAt600 = "allocatable: {memory: 600Mi}\n";

void start_holding(TestNode& node, const std::string& name, Amount memory,
                   const RunOptions& options = {}) {
  ASSERT_EQ(node.run(name, options), "ok");
  node.grow(name, memory, memory.scaled(2, 1));
}

TEST(VictimStory, ALeakWithASmallRequestGoesBeforeAQuietJobWithNone) {
  TestNode node{kAt600};
  start_holding(node, "quiet", 380_MiB);
  ASSERT_EQ(node.run("leak", {.request = "memory=64Mi"}), "ok");
  node.grow("leak", 900_MiB, 60_MiB);
  node.advance(10s);
  EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
  const api::Event event = node.last_event();
  EXPECT_THAT(event.message(),
              testing::ContainsRegex("was growing: by 22[0-9]Mi within [45]\\.?[0-9]?s"));
  EXPECT_THAT(event.ranking(0).growth_period(), testing::ContainsRegex("^[45]\\.?[0-9]?s"));
  EXPECT_EQ(event.ranking(1).growth(), "0");
}

TEST(VictimStory, TheWholeRunOfGrowthCountsAndNotTheLastFewMegabytes) {
  TestNode node{kAt200};
  start_holding(node, "service", 30_MiB);
  ASSERT_EQ(node.run("leak"), "ok");
  node.grow("leak", 156_MiB, 2_MiB);
  node.grow("service", 16_MiB, 160_MiB);
  node.advance(10s);
  EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
  EXPECT_THAT(node.last_event().message(),
              testing::ContainsRegex("by 15[0-9].*Mi within 1m(19|2[01])s"));
}

TEST(VictimStory, ALeakThatIsHeldUpKeepsItsWholeGrowth) {
  for (const Duration held_up : {700ms, 1500ms, 4000ms}) {
    SCOPED_TRACE(held_up.count());
    TestNode node{kAt600};
    start_holding(node, "service", 100_MiB);
    ASSERT_EQ(node.run("leak"), "ok");
    node.advance(10s);
    node.grow("leak", 440_MiB);
    node.advance(held_up);
    node.grow("leak", 12_MiB, 40_MiB);
    node.processes("service").memory += 60_MiB;
    node.machine.update();
    node.call("GetStatus");  // in place of the kernel's event
    node.advance(1s);
    EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
  }
}

// Starts a small job and then a fast leak, which leaves `room` of 600Mi. Each begins with 1Mi.
void start_a_small_job_and_a_fast_leak(TestNode& node, Amount job, Amount room) {
  node.advance(10s);
  node.systemd.add_service("quiet.service", "allot.slice");
  node.grow("quiet.service", job - 1_MiB, 10_MiB);
  node.systemd.add_service("leak.service", "allot.slice");
  const Amount leaked = 599_MiB - job - room;
  node.grow("leak.service", leaked, leaked.scaled(5, 2));
}

TEST(VictimStory, ASmallJobThatHasJustStartedOutlivesALeakThatSlowsDownAtTheLimit) {
  for (const Amount job : {8_MiB, 21_MiB}) {
    for (const Duration held_up : {0ms, 300ms, 1100ms}) {
      for (const Amount last_rise : {3_MiB, 4_MiB, 5_MiB, 9_MiB}) {
        SCOPED_TRACE(fmt::format("{} {} {}", job.count(), held_up.count(), last_rise.count()));
        TestNode node{kAt600};
        start_a_small_job_and_a_fast_leak(node, job, 2_MiB);
        node.advance(held_up);
        node.grow("leak.service", last_rise, last_rise.scaled(10, 1));
        node.call("GetStatus");  // in place of the kernel's event
        node.advance(1s);
        EXPECT_THAT(node.events(), ElementsAre("Evicted leak.service allocatableMemory.available"));
      }
    }
  }
}

TEST(VictimStory, ALeakThatCrawlsToTheLimitIsReportedWhole) {
  TestNode node{kAt600};
  start_a_small_job_and_a_fast_leak(node, 21_MiB, 18_MiB);
  node.grow("leak.service", 20_MiB, 40_MiB);
  node.call("GetStatus");  // in place of the kernel's event
  node.advance(1s);
  EXPECT_THAT(node.events(), ElementsAre("Evicted leak.service allocatableMemory.available"));
  EXPECT_THAT(node.last_event().message(), testing::ContainsRegex("was growing: by 5[678].Mi"));
}

TEST(VictimStory, AStepSoonAfterAStartUpDoesNotBringTheStartUpBack) {
  TestNode node{kAt600};
  ASSERT_EQ(node.run("leak"), "ok");
  node.advance(10s);
  node.systemd.add_service("job.service", "allot.slice");
  node.grow("job.service", 430_MiB, 200_MiB);
  node.advance(400ms);
  node.grow("job.service", 20_MiB, 200_MiB);
  node.grow("leak", 140_MiB, 50_MiB);
  node.processes("job.service").memory += 30_MiB;
  node.advance(1s);
  EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
}

TEST(VictimStory, ALeakOfManyStepsIsReportedWhole) {
  TestNode node{kAt600};
  start_holding(node, "quiet", 300_MiB);
  ASSERT_EQ(node.run("leak"), "ok");
  for (int step = 0; step < 50; ++step) {
    node.advance(30s);
    node.processes("leak").memory += 6_MiB;
  }
  node.advance(5s);
  EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
  EXPECT_THAT(node.last_event().message(), testing::ContainsRegex("by 30[01]Mi within 2[45]m"));
}

TEST(VictimStory, AJobThatCreepsAfterItsWarmUpIsNotBlamedForTheWarmUp) {
  TestNode node{kAt600};
  start_holding(node, "quiet", 400_MiB);
  ASSERT_EQ(node.run("leak"), "ok");
  while (node.is_running("leak") && node.is_running("quiet")) {
    node.processes("quiet").memory += 64_KiB;
    node.grow("leak", 2_MiB, 20_MiB);
  }
  EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
}

TEST(VictimStory, AJobThatLoadsItsDataInOneGoHasStoppedSoonAfter) {
  for (const Duration wait : {Duration{8s}, Duration{5min}}) {
    TestNode node{kAt600};
    start_holding(node, "quiet", wait == 8s ? 30_MiB : 5_MiB);
    ASSERT_EQ(node.run("leak"), "ok");
    for (const Amount step : {5_MiB, 380_MiB}) {
      node.advance(step == 5_MiB && wait == 8s ? 0s : wait);
      node.processes("quiet").memory += step;
    }
    node.advance(4s);
    node.grow("leak", 250_MiB, 500_MiB);
    node.advance(2s);
    EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
  }
}

TEST(VictimStory, ALeakThatStaysBelowItsOwnEarlierPeakStillGoesFirst) {
  TestNode node{kAt600};
  start_holding(node, "leak", 500_MiB);
  node.processes("leak").memory = 10_MiB;
  start_holding(node, "quiet", 400_MiB);
  ASSERT_EQ(node.run("drip"), "ok");
  node.grow("drip", 10_MiB, 200_KiB);
  node.grow("leak", 250_MiB);
  EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
}

TEST(VictimStory, AWorkloadThatWasUnreadableForAMomentIsNotTakenForNew) {
  TestNode node{kAt600};
  start_holding(node, "quiet", 400_MiB);
  ASSERT_EQ(node.run("leak"), "ok");
  node.machine.garbled_files = {"allot-run-quiet.service/memory.stat"};
  node.grow("leak", 170_MiB);
  node.machine.garbled_files.clear();
  node.grow("leak", 50_MiB);
  EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
}

TEST(VictimStory, AStallIsBlamedOnTheThrasherAndNotOnAQuietNeighbour) {
  TestNode node{std::string(kAt200) + "evictionStallThreshold: 3%"};
  start_holding(node, "quiet", 185_MiB);
  ASSERT_EQ(node.run("thrasher"), "ok");
  node.processes("thrasher").stall_percent = 20;
  node.advance(30s);
  EXPECT_THAT(node.events(), ElementsAre("Evicted thrasher memory.stall"));
}

TEST(VictimStory, NobodyGoesForAStallThatOnlyTheAverageStillShows) {
  TestNode node{std::string(kAt200) + "evictionStallThreshold: 3%\nevictionStallPeriod: 3s"};
  start_holding(node, "job", 185_MiB);
  node.processes("job").stall_percent = 20;
  node.advance(1s);
  node.processes("job").has_stopped_stalling = true;
  node.advance(10s);
  EXPECT_TRUE(node.is_running("job"));
  // One that stalls in bursts goes at the next burst, without a new period.
  node.processes("job").has_stopped_stalling = false;
  node.advance(2500ms);
  EXPECT_THAT(node.events(), ElementsAre("Evicted job memory.stall"));
}

TEST(VictimStory, AStallIsBlamedOnTheGrowthThatCausedIt) {
  TestNode node{kAt600};
  start_holding(node, "quiet", 400_MiB);
  ASSERT_EQ(node.run("reader"), "ok");
  node.advance(1min);
  start_holding(node, "grower", 180_MiB);
  node.processes("reader").stall_percent = 60;
  while (node.events().empty()) node.advance(1s);
  node.processes("reader").stall_percent = 0;
  node.advance(1min);
  EXPECT_THAT(node.events(), ElementsAre("Evicted grower memory.stall"));
}

TEST(VictimStory, AStallIsNotBlamedOnGrowthDuringAnEarlierHarmlessOne) {
  TestNode node{kAt600};
  start_holding(node, "quiet", 545_MiB);
  ASSERT_EQ(node.run("thrasher"), "ok");
  node.processes("thrasher").stall_percent = 25;
  node.advance(1min);
  start_holding(node, "later", 30_MiB);
  node.advance(5min);
  node.processes("thrasher").stall_percent = 60;
  node.advance(20s);
  EXPECT_THAT(node.events(), ElementsAre("Evicted thrasher memory.stall"));
}

TEST(VictimStory, NobodyGoesForAThrasherWithinItsRequest) {
  TestNode node{kAt200};
  start_holding(node, "quiet", 185_MiB);
  node.advance(1min);
  ASSERT_EQ(node.run("thrasher", {.request = "memory=10Mi"}), "ok");
  node.processes("thrasher").stall_percent = 60;
  node.advance(1min);
  EXPECT_THAT(node.events(), ElementsAre("Shortage memory.stall"));
}

TEST(VictimStory, AVictimThatCannotDieHoldsUpNoLaterEviction) {
  // The victim keeps next to nothing, or so much that the slice stays over its limit.
  for (const Amount kept : {1_MiB, 310_MiB}) {
    TestNode node{kAt600};
    start_holding(node, "quiet", 300_MiB);
    ASSERT_EQ(node.run("second"), "ok");
    ASSERT_EQ(node.run("leak"), "ok");
    node.processes("leak").are_stuck = true;
    node.processes("leak").stuck_memory = kept;
    node.grow("leak", 310_MiB);
    node.advance(kept == 1_MiB ? 0s : 3s);
    node.grow("second", 700_MiB - 300_MiB - kept);
    EXPECT_FALSE(node.is_running("second"));
    node.advance(10s);
    EXPECT_TRUE(node.is_running("quiet"));
    EXPECT_EQ(node.condition(kEvictionWorking), "False: VictimStuck");
    node.processes("leak").are_stuck = false;
    node.advance(3s);
    EXPECT_EQ(node.condition(kEvictionWorking), "True");
    EXPECT_EQ(node.condition(kEnforced), "True");
  }
}

TEST(VictimStory, AnUnreadableCgroupHidesNothingElse) {
  for (const char* file :
       {"odd.service/memory.stat", "odd.service/memory.current", "allot-sub.slice/memory.min"}) {
    SCOPED_TRACE(file);
    TestNode node{kAt600};
    node.machine.garbled_files = {file};
    node.systemd.set_properties("allot-sub.slice", {{Property::kMemoryMin, {}}});
    node.systemd.add_service("odd.service", "allot-sub.slice");
    start_holding(node, "quiet", 400_MiB);
    ASSERT_EQ(node.run("leak"), "ok");
    node.grow("leak", 250_MiB);
    EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
    EXPECT_EQ(node.condition(kEvictionWorking), "False: WorkloadUnreadable");
    EXPECT_THAT(node.message(kEvictionWorking), HasSubstr("allot-sub.slice"));
  }
}

TEST(VictimStory, AnAgentThatCannotReadTheSliceSaysSo) {
  TestNode node{kAt600};
  start_holding(node, "quiet", 400_MiB);
  node.machine.garbled_files = {"allot.slice/memory.stat"};
  node.grow("quiet", 10_MiB);
  node.advance(6s);
  for (const ConditionType type : {kReady, kEvictionWorking})
    EXPECT_EQ(node.condition(type), "False: ReadingFailed");
  EXPECT_EQ(node.condition(kEnforced), "False: TripwireLifted");
}

// Returns with "slow" two seconds into a grace period of twenty.
void begin_a_grace_period(TestNode& node) {
  start_holding(node, "slow", 500_MiB);
  node.processes("slow").ignore_sigterm = true;
  ASSERT_EQ(node.set_allocatable("memory=300Mi", "1s"), "ok");
  node.advance(2s);
  ASSERT_THAT(node.events(), ElementsAre("Evicted slow memory.shrink"));
}

TEST(VictimStory, AGracePeriodHoldsThroughAShortageThatEndingItWouldNotRelieve) {
  TestNode node{"evictionMaxPodGracePeriod: 20"};
  begin_a_grace_period(node);
  node.machine.system_disk = 350_MiB;
  node.advance(15s);
  EXPECT_TRUE(node.is_running("slow"));
  EXPECT_THAT(node.events(),
              ElementsAre("Evicted slow memory.shrink", "Shortage nodefs.available"));
  node.advance(5s);
  EXPECT_FALSE(node.is_running("slow"));
}

TEST(VictimStory, AVictimThatCannotBeReadIsNotTakenForGone) {
  for (const char* file : {"memory.min", "memory.stat"}) {
    SCOPED_TRACE(file);
    TestNode node{"evictionMaxPodGracePeriod: 20"};
    start_holding(node, "quiet", 250_MiB, {.priority = 1});
    begin_a_grace_period(node);
    const std::string cgroup = "/allot.slice/allot-run-slow.service";
    node.machine.garbled_files = {fmt::format("{}/{}", name_of(cgroup), file)};
    node.machine.write_cgroup_file(cgroup, file, "0");
    node.grow("quiet", 10_MiB);
    node.advance(6s);
    ASSERT_EQ(node.condition(kEvictionWorking), "False: WorkloadUnreadable");
    node.machine.garbled_files.clear();
    node.machine.write_cgroup_file(cgroup, file, "0");
    node.advance(20s);
    EXPECT_THAT(node.events(), ElementsAre("Evicted slow memory.shrink"));
  }
}

TEST(VictimStory, AWorkloadThatCannotBeReadKeepsItsRequest) {
  TestNode node{kAt600};
  node.systemd.add_service("db.service", "allot.slice", {{Property::kMemoryLow, {400_MiB}}});
  ASSERT_EQ(node.run("first", {.request = "memory=100Mi"}), "ok");
  node.machine.write_cgroup_file("/allot.slice/db.service", "memory.low", "garbage");
  node.grow("first", 50_MiB);
  node.advance(6s);
  ASSERT_EQ(node.condition(kEvictionWorking), "False: WorkloadUnreadable");
  EXPECT_THAT(node.run("second", {.request = "memory=200Mi"}), HasSubstr("memory"));
  EXPECT_EQ(node.status().requested().at("memory"), "500Mi");
}

TEST(VictimStory, AWorkloadThatCannotBeReadKeepsItsShareOfASubSlicesRequest) {
  TestNode node{kAt600};
  node.systemd.set_properties("allot-db.slice", {{Property::kMemoryLow, {400_MiB}}});
  for (const char* unit : {"a.service", "b.service"}) {
    node.systemd.add_service(unit, "allot-db.slice");
    node.grow(unit, 50_MiB);
  }
  ASSERT_EQ(node.run("first", {.request = "memory=100Mi"}), "ok");
  ASSERT_EQ(node.status().requested().at("memory"), "500Mi");
  node.machine.write_cgroup_file("/allot.slice/allot-db.slice/a.service", "memory.low", "garbage");
  node.grow("first", 50_MiB);
  node.advance(6s);
  ASSERT_EQ(node.condition(kEvictionWorking), "False: WorkloadUnreadable");
  EXPECT_EQ(node.status().requested().at("memory"), "500Mi");
}

TEST(VictimStory, AGracePeriodHoldsWhileAnotherWorkloadIsEvictedForAnotherResource) {
  TestNode node{"evictionMaxPodGracePeriod: 20"};
  ASSERT_EQ(node.run("filler"), "ok");
  node.machine.system_disk = 250_MiB;
  begin_a_grace_period(node);
  node.fill_scratch("filler", 100_MiB);
  node.advance(2s);
  EXPECT_THAT(node.events(),
              ElementsAre("Evicted slow memory.shrink", "Evicted filler nodefs.available"));
  EXPECT_TRUE(node.is_running("slow"));
}

}  // namespace
}  // namespace allot::agent
