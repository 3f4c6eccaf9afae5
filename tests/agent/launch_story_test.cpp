// Admitting, starting and stopping workloads, by the whole agent.

#include "agent/state/state_file.h"
#include "tests/harness/test_node.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr RunOptions kLarge{.request = "memory=1500Mi"};

RunOptions queued(const char* request) { return {.request = request, .wait_for_room = true}; }

// As if the hub had sent the last agent a bundle with replicas of "web", of 600Mi each.
void store_bundle(const TestNode& node, int replicas) {
  api::StoredBundle stored;
  api::Bundle::Entry& entry = *stored.mutable_bundle()->add_entries();
  entry.set_count(replicas);
  entry.set_replica_hash(7);
  entry.mutable_replica()->set_workload("web");
  entry.mutable_replica()->add_command("web");
  (*entry.mutable_replica()->mutable_requests())[kMemory] = "600Mi";
  replace_file(node.machine.state_dir() + "/bundle.json", state_text(stored), Survives::kCrash);
}

TEST(LaunchStory, RacingLaunchesCannotOverbook) {
  TestNode node;
  const auto first = node.begin_run("first", kLarge);
  const auto second = node.begin_run("second", kLarge);
  node.advance(1s);
  EXPECT_EQ(first->result(), "ok");
  EXPECT_THAT(second->result(), HasSubstr("no room for second: memory is short by 952Mi"));
  EXPECT_EQ(node.status().requested().at(kMemory), "1500Mi");
  EXPECT_EQ(node.slice_limit("memory.low"), 1500_MiB);
}

TEST(LaunchStory, TheQueueIsServedInOrderButPassesWhatCanNeverFit) {
  TestNode node;
  ASSERT_EQ(node.run("running", kLarge), "ok");
  const auto huge = node.begin_run("huge", queued("memory=3Gi"));
  const auto large = node.begin_run("large", queued("memory=1Gi"));
  const auto small = node.begin_run("small", queued("memory=100Mi"));
  const auto last = node.begin_run("last", queued("memory=1Gi"));
  node.advance(1s);
  EXPECT_EQ(small->last_reply<api::RunProgress>().waiting_for(), "large is ahead in the queue");
  ASSERT_EQ(node.stop("running"), "ok");
  EXPECT_EQ(large->result(), "ok");
  EXPECT_EQ(small->result(), "ok");
  EXPECT_EQ(last->result(), "waiting");
  EXPECT_THAT(huge->last_reply<api::RunProgress>().waiting_for(),
              HasSubstr("unless allocatable grows"));
}

TEST(LaunchStory, ACallerThatLeavesGivesUpItsPlaceOrItsRoom) {
  TestNode node;
  node.begin_run("impatient", kLarge)->cancel();
  node.advance(2s);
  EXPECT_FALSE(node.is_running("impatient"));
  ASSERT_EQ(node.run("running", kLarge), "ok");
  const auto ahead = node.begin_run("ahead", queued("memory=1Gi"));
  const auto behind = node.begin_run("behind", queued("memory=100Mi"));
  ahead->cancel();
  node.advance(1s);
  EXPECT_EQ(behind->result(), "ok");
}

TEST(LaunchStory, AFailedStartLeavesNoUnitAndFreesItsRoom) {
  for (const bool takes_effect : {false, true}) {
    TestNode node;
    node.systemd.failing_call = node.systemd.calls.size() + 1;
    node.systemd.failure_takes_effect = takes_effect;
    EXPECT_EQ(node.run("job", kLarge), "cannot start job: injected failure");
    EXPECT_FALSE(node.is_running("job"));
    EXPECT_EQ(node.run("job", kLarge), "ok");
  }
}

TEST(LaunchStory, ANewAgentKnowsTheRunningJobAndARepeatedRequestStartsNothing) {
  TestNode node;
  ASSERT_EQ(node.run("job", kLarge), "ok");
  node.start_agent();
  EXPECT_EQ(node.run("job", kLarge), "ok");
  EXPECT_THAT(node.systemd.calls, Contains("start allot-run-job.service").Times(1));
  EXPECT_THAT(node.run("job", {.request = "memory=1Mi"}), HasSubstr("is in use"));
  EXPECT_THAT(node.run("other", kLarge), HasSubstr("no room"));
}

TEST(LaunchStory, RoomAdmittedForAnOuterProcessCountsUntilItIsStopped) {
  TestNode node;
  api::AdmitRequest request;
  request.set_name("outer");
  (*request.mutable_requests())[kMemory] = "1Gi";
  ASSERT_EQ(node.call("Admit", request)->result(), "ok");
  node.start_agent();
  EXPECT_THAT(node.run("job", kLarge), HasSubstr("no room"));
  ASSERT_EQ(node.stop("outer"), "ok");
  EXPECT_EQ(node.run("job", kLarge), "ok");
}

TEST(LaunchStory, ANodeThatCannotBeReadOrOnlyReportsStartsNothing) {
  TestNode blind;
  blind.machine.garbled_files = {"meminfo"};
  blind.advance(20s);
  EXPECT_THAT(blind.run("job"), HasSubstr("the node is not ready"));
  TestNode reporting{"enforceNodeAllocatable: [none]"};
  EXPECT_THAT(reporting.run("job"), HasSubstr("this agent confines no workloads"));
  EXPECT_THAT(reporting.systemd.calls, IsEmpty());
}

TEST(ReplicaStory, ReplicasStartAndANewAgentAdoptsThem) {
  TestNode node{"", TestNode::Start::kLater};
  store_bundle(node, 3);
  node.start_agent();
  node.start_agent();
  for (const char* name : {"web.1", "web.2", "web.3"}) EXPECT_TRUE(node.is_running(name)) << name;
  EXPECT_THAT(node.systemd.calls, Contains(HasSubstr("start allot-run-web")).Times(3));
  EXPECT_EQ(node.status().requested().at(kMemory), "1800Mi");
}

TEST(ReplicaStory, AFailedReplicaKeepsItsRoomUntilItIsStartedAgain) {
  TestNode node{"", TestNode::Start::kLater};
  store_bundle(node, 3);
  node.start_agent();
  node.machine.processes.erase(node.systemd.cgroup_of("allot-run-web.2.service"));
  node.advance(500ms);
  ASSERT_FALSE(node.is_running("web.2"));
  EXPECT_THAT(node.run("job", {.request = "memory=600Mi"}), HasSubstr("no room"));
  EXPECT_TRUE(node.is_running("web.2"));
}

}  // namespace
}  // namespace allot::agent
