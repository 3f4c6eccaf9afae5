// Conditions, events and answers claim no more than is true.

#include "tests/harness/test_node.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kDropIn = "/etc/systemd/system/allot.slice.d/cap.conf";

TEST(ReportStory, WorkThatFitsDoesNotKeepTheLimitAboveAllocatable) {
  TestNode node;
  ASSERT_EQ(node.run("job"), "ok");
  node.grow("job", 390_MiB);
  ASSERT_EQ(node.set_allocatable("memory=400Mi"), "ok");
  EXPECT_EQ(node.slice_limit("memory.high"), 400_MiB);
  EXPECT_EQ(node.condition(kEnforced), "True");
  EXPECT_THAT(node.events(), IsEmpty());
}

TEST(ReportStory, EnforcedIsFalseUntilTheKernelHoldsTheFigure) {
  TestNode node;
  ASSERT_EQ(node.run("job"), "ok");
  node.grow("job", 410_MiB);
  node.processes("job").memory = 390_MiB;
  ASSERT_EQ(node.set_allocatable("memory=400Mi"), "ok");
  for (int quarter = 0; quarter < 4 * 12; ++quarter) {
    ASSERT_EQ(node.condition(kEnforced) == "True", node.slice_limit("memory.high") == 400_MiB);
    node.advance(15s);
  }
  EXPECT_EQ(node.condition(kEnforced), "True");
  node.stop_agent();
  EXPECT_EQ(node.condition(kEnforced), "False: AgentStopped");
}

TEST(ReportStory, ALimitInASectionThatSystemdIgnoresIsIgnored) {
  TestNode node{"", TestNode::Start::kLater};
  node.machine.root().write(kDropIn, "[Service]\nMemoryMax=300M\n");
  node.start_agent();
  EXPECT_EQ(node.status().allocatable().at(kMemory), "2Gi");
}

TEST(ReportStory, AnEditedUnitFileCountsOnlyOnceSystemdHasLoadedIt) {
  TestNode node;
  const auto allocatable_after = [&](const char* text) {
    if (text != nullptr) node.machine.root().write(kDropIn, text);
    if (text == nullptr) node.systemd.daemon_reload();
    node.advance(text == nullptr ? 1s : 50s);
    return node.status().allocatable().at(kMemory);
  };
  EXPECT_EQ(allocatable_after("[Slice]\nMemoryMax=300M\n"), "2Gi");
  EXPECT_EQ(allocatable_after(nullptr), "200Mi");
  EXPECT_EQ(allocatable_after(""), "200Mi");
  EXPECT_EQ(allocatable_after(nullptr), "2Gi");
  EXPECT_EQ(node.slice_limit("memory.max"), 2148_MiB);
}

TEST(ReportStory, AReloadFailsWithTheCause) {
  TestNode node;
  node.write_settings("\nallocatable: {memory: lots}");
  EXPECT_THAT(node.call("Reload")->result(), HasSubstr("2-test.yaml:2"));
  node.write_settings("allocatable: {memory: 1Gi}");
  EXPECT_EQ(node.call("Reload")->result(), "ok");
}

TEST(ReportStory, AFileThatGoesBadBetweenStartsLeavesTheLastGoodSettings) {
  for (const char* bad :
       {"allocatable: {memory: [", "allocatable: {memory: 1Ti}", "kubeconfig: /dev/null/absent"}) {
    SCOPED_TRACE(bad);
    TestNode node{"allocatable: {memory: 1Gi}"};
    node.stop_agent();
    node.write_settings(bad);
    for (int start = 0; start < 2; ++start) {
      node.start_agent();
      EXPECT_EQ(node.condition(kSettingsValid), "False: Refused");
      EXPECT_EQ(node.slice_limit("memory.high"), 1_GiB);
    }
    node.write_settings("");
    EXPECT_EQ(node.call("Reload")->result(), "ok");
    node.advance(1s);
    EXPECT_EQ(node.condition(kSettingsValid), "True");
    EXPECT_EQ(node.slice_limit("memory.high"), 2_GiB);
  }
  EXPECT_THAT(refusal_of([] { TestNode first{"allocatable: ["}; }), HasSubstr("2-test.yaml"));
}

// The crash comes just after the kill, before events.json could be written.
TEST(ReportStory, NoKillGoesUnrecorded) {
  TestNode node;
  const std::string blocker = node.machine.state_dir() + "/events.json.new/full";
  make_folder(blocker);
  ASSERT_EQ(node.run("leak"), "ok");
  node.grow("leak", 2100_MiB, 500_MiB);
  ASSERT_FALSE(node.is_running("leak"));
  ASSERT_FALSE(path_exists(node.machine.state_dir() + "/events.json"));
  std::filesystem::remove_all(parent_of(blocker));
  for (int start = 0; start < 2; ++start) {
    node.start_agent();
    EXPECT_THAT(node.events(), ElementsAre("Evicted leak allocatableMemory.available"));
  }
}

TEST(ReportStory, ATransitionPeriodOfZeroIsZeroExceptInKubeletsOwnFile) {
  for (const std::string kind : {"", "kind: KubeletConfiguration\n"}) {
    TestNode node{kind + "evictionPressureTransitionPeriod: 0s"};
    ASSERT_EQ(node.run("leak"), "ok");
    node.grow("leak", 2100_MiB, 500_MiB);
    node.advance(1s);
    ASSERT_FALSE(node.is_running("leak"));
    EXPECT_EQ(node.condition(kMemoryPressure), kind.empty() ? "False" : "True: ThresholdMet");
    EXPECT_EQ(node.run("next"), "ok");
  }
}

TEST(ReportStory, AdmissionStaysClosedWhileTheSliceIsStillAtItsLimit) {
  TestNode node;
  ASSERT_EQ(node.run("vital", {.priority = 2'000'000'000}), "ok");
  node.grow("vital", 2100_MiB, 500_MiB);
  node.processes("vital").memory = 2040_MiB;
  node.advance(5s);
  EXPECT_THAT(node.run("eager"), HasSubstr("MemoryPressure"));
  node.processes("vital").memory = 1_GiB;
  node.advance(5s);
  EXPECT_EQ(node.run("later"), "ok");
}

}  // namespace
}  // namespace allot::agent
