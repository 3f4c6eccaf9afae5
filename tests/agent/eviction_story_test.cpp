// Eviction by the whole agent, from the kernel's files to the kill.

#include "resources/admission.h"
#include "tests/harness/test_node.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

// The machine has less than 2500Mi available once the workloads use about 1100Mi.
constexpr const char* kSoftThreshold = R"(
evictionSoft: {memory.available: 2500Mi}
evictionSoftGracePeriod: {memory.available: 30s}
evictionMaxPodGracePeriod: 20
)";

// Starts "quiet", which stays within its request, and a second job that requests nothing.
void run_beside_a_bystander(TestNode& node, const std::string& name,
                            const RunOptions& options = {}) {
  ASSERT_EQ(node.run("quiet", {.request = "memory=1Gi"}), "ok");
  node.grow("quiet", 900_MiB);
  ASSERT_EQ(node.run(name, options), "ok");
}

// Returns with the soft threshold met, and the job about to get SIGTERM, which it ignores.
void wait_out_the_soft_threshold(TestNode& node) {
  run_beside_a_bystander(node, "stubborn");
  node.processes("stubborn").ignore_sigterm = true;
  node.grow("stubborn", 250_MiB);
  node.advance(28s);
  EXPECT_EQ(node.condition(kMemoryPressure), "True: ThresholdMet");
  EXPECT_THAT(node.events(), IsEmpty());
}

TEST(EvictionStory, ALeakDiesAtAllocatableAndItsNeighbourLives) {
  TestNode node;
  run_beside_a_bystander(node, "leak");
  EXPECT_EQ(node.slice_limit("memory.high"), 2_GiB);
  EXPECT_EQ(node.slice_limit("memory.max"), 2148_MiB);
  node.grow("leak", 1140_MiB);
  EXPECT_TRUE(node.is_running("leak"));
  node.grow("leak", 20_MiB);
  EXPECT_FALSE(node.is_running("leak"));
  node.advance(10s);
  EXPECT_TRUE(node.is_running("quiet"));
  EXPECT_THAT(node.events(), ElementsAre("Evicted leak allocatableMemory.available"));
  EXPECT_THAT(node.systemd.calls, Contains("stop allot-run-leak.service"));
  EXPECT_THAT(node.scratch_directories(), ElementsAre(HasSubstr("quiet")));
}

TEST(EvictionStory, AskingTheAgentNeverEvicts) {
  TestNode node;
  run_beside_a_bystander(node, "leak");
  node.processes("leak").memory = 1200_MiB;
  node.machine.update();
  const auto status = node.call("GetStatus")->last_reply<api::NodeStatus>();
  node.machine.update();
  EXPECT_TRUE(api::is_true(status, kMemoryPressure));
  EXPECT_TRUE(node.is_running("leak"));
  EXPECT_THAT(node.events(), IsEmpty());
  // What the question has found is acted on in the eviction manager's own next turn.
  node.advance(0s);
  EXPECT_FALSE(node.is_running("leak"));
}

TEST(EvictionStory, PressureClosesAdmissionBeforeTheNextPass) {
  TestNode node;
  run_beside_a_bystander(node, "leak");
  node.processes("leak").memory = 1200_MiB;
  node.machine.update();
  while (node.is_running("leak")) node.advance(5ms);
  ASSERT_NE(node.condition(kMemoryPressure), "True");
  EXPECT_THAT(node.run("eager"), HasSubstr("the node has MemoryPressure"));
}

TEST(EvictionStory, ASoftThresholdWaitsAndThenGivesTheVictimItsGracePeriod) {
  TestNode node{kSoftThreshold};
  wait_out_the_soft_threshold(node);
  node.advance(4s);
  EXPECT_THAT(node.events(), ElementsAre("Evicted stubborn memory.available"));
  node.advance(16s);
  EXPECT_TRUE(node.is_running("stubborn"));
  node.advance(5s);
  EXPECT_FALSE(node.is_running("stubborn"));
  EXPECT_TRUE(node.is_running("quiet"));
  EXPECT_THAT(node.events(), SizeIs(1));
}

TEST(EvictionStory, AHardThresholdCutsAGracePeriodShort) {
  TestNode node{kSoftThreshold};
  wait_out_the_soft_threshold(node);
  node.advance(4s);
  ASSERT_TRUE(node.is_running("stubborn"));
  node.processes("stubborn").memory = 1200_MiB;
  node.advance(1s);
  EXPECT_FALSE(node.is_running("stubborn"));
  EXPECT_TRUE(node.is_running("quiet"));
}

TEST(EvictionStory, AHardEvictionKillsEvenWithoutCgroupKill) {
  TestNode node;
  node.machine.has_cgroup_kill = false;
  run_beside_a_bystander(node, "leak");
  node.processes("leak").ignore_sigterm = true;
  node.grow("leak", 1160_MiB);
  EXPECT_FALSE(node.is_running("leak"));
  EXPECT_THAT(node.systemd.calls, Contains("kill allot-run-leak.service"));
}

TEST(EvictionStory, NobodyElseDiesForAVictimThatIsStuckInTheKernel) {
  TestNode node;
  run_beside_a_bystander(node, "leak");
  node.processes("leak").are_stuck = true;
  node.grow("leak", 1200_MiB);
  node.advance(2min);
  EXPECT_TRUE(node.is_running("quiet"));
  EXPECT_THAT(node.events(), ElementsAre("Evicted leak allocatableMemory.available",
                                         "Shortage allocatableMemory.available"));
}

TEST(EvictionStory, ADryRunNamesTheVictimOnceAndKillsNobody) {
  TestNode node{"evictionDryRun: true"};
  run_beside_a_bystander(node, "leak");
  node.grow("leak", 1200_MiB);
  node.advance(10s);
  EXPECT_TRUE(node.is_running("leak"));
  EXPECT_THAT(node.events(), Contains(HasSubstr("WouldEvict")).Times(1));
  EXPECT_EQ(node.slice_limit("memory.high"), Amount::unlimited());
}

TEST(EvictionStory, MemoryThatOutlivesItsVictimIsReported) {
  TestNode node;
  run_beside_a_bystander(node, "writer");
  node.grow("writer", 1100_MiB);
  node.processes("writer").memory = 1200_MiB;
  while (node.is_running("writer")) node.advance(10ms);
  node.machine.tmpfs_files["/allot.slice"] = 1000_MiB;
  node.advance(1s);
  EXPECT_THAT(node.events(), ElementsAre("Evicted writer allocatableMemory.available",
                                         "Shortage allocatableMemory.available"));
  EXPECT_TRUE(node.is_running("quiet"));
}

TEST(EvictionStory, TheJobThatFillsTheDiskDiesAndItsFilesAreRemoved) {
  TestNode node;
  node.machine.system_disk = 200_MiB;
  run_beside_a_bystander(node, "filler");
  node.fill_scratch("quiet", 30_MiB);
  node.advance(20min);
  node.fill_scratch("filler", 150_MiB);
  node.advance(30s);
  EXPECT_THAT(node.events(), ElementsAre("Evicted filler nodefs.available"));
  EXPECT_THAT(node.scratch_directories(), ElementsAre(HasSubstr("quiet")));
  EXPECT_EQ(node.condition(kDiskPressure), "True: ThresholdMet");
  EXPECT_EQ(node.run("next"), "ok");
}

TEST(EvictionStory, NobodyDiesWhenTheSystemFillsTheDisk) {
  TestNode node;
  run_beside_a_bystander(node, "job");
  node.fill_scratch("job", 60_MiB);
  node.advance(20min);
  node.machine.system_disk = 260_MiB;
  node.advance(30s);
  EXPECT_THAT(node.events(), ElementsAre("Shortage nodefs.available"));
  EXPECT_THAT(node.run("next"), HasSubstr("the node has DiskPressure"));
  EXPECT_TRUE(node.is_running("job"));
}

TEST(EvictionStory, AJobDiesPastItsOwnScratchLimit) {
  TestNode node;
  run_beside_a_bystander(node, "job", {.limit = "ephemeral-storage=25Mi"});
  node.fill_scratch("job", 20_MiB);
  node.advance(10s);
  EXPECT_TRUE(node.is_running("job"));
  node.fill_scratch("job", 10_MiB);
  node.advance(10s);
  EXPECT_THAT(node.events(), ElementsAre("Evicted job ephemeral-storage.limit"));
  EXPECT_EQ(node.condition(kDiskPressure), "False");
}

TEST(EvictionStory, AForkBombDiesAfterFiveSecondsButABurstDoesNot) {
  TestNode node{"allocatable: {pid: 1000}"};
  run_beside_a_bystander(node, "bomb");
  ASSERT_EQ(node.slice_limit("pids.max"), Amount{1000});
  for (const Amount tasks : {Amount{999}, Amount{10}}) {
    node.processes("bomb").tasks = tasks;
    node.advance(4s);
  }
  EXPECT_THAT(node.events(), IsEmpty());
  node.processes("bomb").tasks = Amount{999};
  node.advance(9s);
  EXPECT_THAT(node.events(), ElementsAre("Evicted bomb allocatablePid.available"));
  EXPECT_TRUE(node.is_running("quiet"));
}

TEST(EvictionStory, AShrinkKillsNobodyUntilItsDeadline) {
  TestNode node;
  run_beside_a_bystander(node, "large");
  node.grow("large", 800_MiB);
  ASSERT_EQ(node.set_allocatable("memory=1Gi", "1m"), "ok");
  node.advance(55s);
  EXPECT_EQ(node.condition(kEnforced), "False: Shrinking");
  EXPECT_GT(node.slice_limit("memory.max"), 1702_MiB);
  EXPECT_THAT(node.events(), IsEmpty());
  node.advance(10s);
  EXPECT_THAT(node.events(), ElementsAre("Evicted large memory.shrink"));
  EXPECT_EQ(node.condition(kEnforced), "True");
  EXPECT_EQ(node.slice_limit("memory.high"), 1_GiB);
  EXPECT_THAT(read_file(node.machine.state_dir() + "/settings.json"), Not(HasSubstr("evictAt")));
}

TEST(EvictionStory, ADeadlineThatHasPassedDoesNotApplyToTheNextShrink) {
  TestNode node{"evictionMaxPodGracePeriod: 20"};
  run_beside_a_bystander(node, "large");
  node.processes("large").ignore_sigterm = true;
  node.grow("large", 800_MiB);
  ASSERT_EQ(node.set_allocatable("memory=1Gi", "5s"), "ok");
  node.advance(10s);
  ASSERT_THAT(node.events(), ElementsAre("Evicted large memory.shrink"));
  node.systemd.reloading = true;
  ASSERT_EQ(node.set_allocatable("memory=500Mi", "1h"), "ok");
  node.advance(1min);
  EXPECT_FALSE(node.is_running("large"));
  EXPECT_TRUE(node.is_running("quiet"));
}

TEST(EvictionStory, AnAgentThatStartsInTheSystemsShortageSparesASteadyJob) {
  TestNode node{"evictionHard: {memory.available: 500Mi}"};
  run_beside_a_bystander(node, "steady");
  node.grow("steady", 400_MiB);
  node.advance(1min);
  node.stop_agent();
  node.machine.system_memory = 2500_MiB;
  node.machine.update();
  node.systemd.on_call = [&] {
    node.processes("steady").memory += Amount{4096};
    node.machine.update();
  };
  node.start_agent();
  node.systemd.on_call = [] {};
  node.advance(10s);
  ASSERT_THAT(node.events(), ElementsAre("Shortage memory.available"));
  EXPECT_GT(node.processes("steady").memory, 401_MiB);
}

TEST(TripwireStory, IsLiftedWhileNobodyCanBeEvictedAndThenReturns) {
  TestNode node;
  run_beside_a_bystander(node, "vital", {.priority = kCriticalPriority});
  node.processes("quiet").memory = 1_MiB;
  node.grow("vital", 2100_MiB);
  node.advance(1s);
  EXPECT_EQ(node.slice_limit("memory.high"), Amount::unlimited());
  EXPECT_EQ(node.slice_limit("memory.max"), 2148_MiB);
  EXPECT_THAT(node.events(), ElementsAre("Shortage allocatableMemory.available"));
  node.processes("vital").memory = 1_GiB;
  node.advance(2s);
  EXPECT_EQ(node.slice_limit("memory.high"), 2_GiB);
}

TEST(TripwireStory, IsLiftedWhenTheAgentStopsAndTheOtherLimitsStay) {
  TestNode node;
  node.stop_agent();
  EXPECT_EQ(node.slice_limit("memory.high"), Amount::unlimited());
  EXPECT_EQ(node.slice_limit("memory.max"), 2148_MiB);
  EXPECT_EQ(node.condition(kReady), "False: AgentStopped");
  node.start_agent();
  EXPECT_EQ(node.slice_limit("memory.high"), 2_GiB);
}

TEST(TripwireStory, AReadingThatThrowsKillsNobodyAndLiftsIt) {
  for (const char* file : {"memory.stat", "meminfo"}) {
    SCOPED_TRACE(file);
    TestNode node;
    run_beside_a_bystander(node, "leak");
    node.machine.garbled_files = {file};
    node.grow("leak", 1200_MiB);
    EXPECT_TRUE(node.is_running("leak"));
    EXPECT_THAT(node.events(), IsEmpty());
    EXPECT_EQ(node.slice_limit("memory.high"), Amount::unlimited());
    node.machine.garbled_files.clear();
    node.advance(5s);
    EXPECT_THAT(node.events(), ElementsAre("Evicted leak allocatableMemory.available"));
    EXPECT_EQ(node.slice_limit("memory.high"), 2_GiB);
    EXPECT_EQ(node.condition(kReady), "True");
  }
}

}  // namespace
}  // namespace allot::agent
