// The whole agent, with each of its calls to systemd failing in turn.

#include "tests/harness/test_node.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsSupersetOf;

// Long enough for the agent to try a failed call again.
constexpr Duration kRetryTime = 20s;

// A user tries again when a command fails.
template <typename Command>
void until_it_works(const Command& command) {
  if (command() == "ok") return;
  EXPECT_EQ(command(), "ok");
}

// Starts the agent, runs jobs, stops one, lowers allocatable and evicts a leak.
void live_through_a_day(TestNode& node) {
  node.machine.has_cgroup_kill = false;
  node.start_agent();
  node.advance(kRetryTime);
  until_it_works([&] { return node.run("quiet", {.request = "memory=512Mi"}); });
  until_it_works([&] { return node.run("brief"); });
  until_it_works([&] { return node.is_running("brief") ? node.stop("brief") : "ok"; });
  until_it_works([&] { return node.run("leak"); });
  EXPECT_EQ(node.set_allocatable("memory=600Mi"), "ok");
  node.advance(kRetryTime);
  node.grow("leak", 700_MiB);
  node.advance(kRetryTime);
}

void expect_the_same_end(TestNode& node) {
  EXPECT_TRUE(node.is_running("quiet"));
  EXPECT_FALSE(node.is_running("brief"));
  EXPECT_THAT(node.events(), ElementsAre("Evicted leak allocatableMemory.available"));
  EXPECT_FALSE(node.is_running("leak"));
  EXPECT_EQ(node.condition(kEnforced), "True");
  EXPECT_EQ(node.slice_limit("memory.high"), 600_MiB);
  EXPECT_EQ(node.slice_limit("memory.max"), 700_MiB);
  EXPECT_EQ(node.slice_limit("memory.low"), 512_MiB);
  EXPECT_EQ(node.status().requested().at(kMemory), "512Mi");
}

TEST(SystemdFailure, WhicheverCallFailsTheNodeEndsUpTheSame) {
  TestNode untroubled{"", TestNode::Start::kLater};
  live_through_a_day(untroubled);
  expect_the_same_end(untroubled);
  const std::vector<std::string>& calls = untroubled.systemd.calls;
  ASSERT_THAT(calls, IsSupersetOf({"version", "set allot.slice", "start allot.slice",
                                   "start allot-run-quiet.service", "stop allot-run-brief.service",
                                   "kill allot-run-leak.service"}));

  for (std::size_t number = 1; number <= calls.size() && !HasFailure(); ++number) {
    for (const bool takes_effect : {false, true}) {
      SCOPED_TRACE(
          fmt::format("call {}, {}, takes effect: {}", number, calls[number - 1], takes_effect));
      TestNode node{"", TestNode::Start::kLater};
      node.systemd.failing_call = number;
      node.systemd.failure_takes_effect = takes_effect;
      live_through_a_day(node);
      ASSERT_TRUE(node.systemd.has_failed());
      EXPECT_EQ(node.systemd.calls[number - 1], calls[number - 1]);
      expect_the_same_end(node);
    }
  }
}

TEST(SystemdFailure, ARefusedLimitIsReportedUntilItIsSet) {
  TestNode node;
  node.advance(1s);  // past the first tick, which would try again at once
  node.systemd.failing_call = node.systemd.calls.size() + 1;
  ASSERT_EQ(node.set_allocatable("memory=1Gi"), "ok");
  ASSERT_TRUE(node.systemd.has_failed());
  EXPECT_EQ(node.condition(kEnforced), "False: SystemdRefused");
  node.advance(kRetryTime);
  EXPECT_EQ(node.condition(kEnforced), "True");
  EXPECT_EQ(node.slice_limit("memory.max"), 1124_MiB);
}

TEST(SystemdFailure, ALimitThatSomethingElseLoosensIsRepaired) {
  TestNode node;
  node.machine.write_cgroup_file("/allot.slice", "memory.max", "max");
  node.advance(1s);
  EXPECT_EQ(node.slice_limit("memory.max"), 2148_MiB);
  EXPECT_EQ(node.status().repairs(), 1);
}

}  // namespace
}  // namespace allot::agent
