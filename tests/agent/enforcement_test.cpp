#include "agent/enforcement/enforcer.h"
#include "agent/enforcement/node_state.h"
#include "tests/harness/fake_systemd.h"
#include "tests/harness/seeded.h"

namespace allot::agent {
namespace {

const std::string kSlice = "/allot.slice";

// Runs the enforcer alone, one pass at a time, so that an agent can end between any two passes.
class EnforcerRuns {
 public:
  // Starts an enforcer, lets it make some passes, and ends it. No `reserved` turns enforcement off.
  EnforcementStatus run(const std::string& reserved, int passes = 6) {
    const Settings settings = build_settings(
        {reserved.empty() ? Assignment{"enforceNodeAllocatable", "", "none", "test"}
                          : Assignment{"systemReserved", "memory", reserved, "test"}});
    EventLoop loop;
    systemd.connect(loop);
    const Host host{machine.machine(), true};
    PropertyCheckpoint checkpoint{host.machine, machine.run_dir()};
    BackgroundThread disk{loop};
    Timer next_pass{loop, [] {}};
    Enforcer enforcer{loop, host, systemd, checkpoint, disk, "/state", next_pass};
    EnforcementStatus status;
    for (; passes > 0; --passes) {
      Capacity capacity{.resources = {{kMemory, {4_GiB, "test"}}}};
      checkpoint.add_caps(kSlice, capacity);
      const Breakdown breakdown = divide_capacity(settings.policy, capacity);
      enforcer.inspect_units(settings, breakdown, {});
      status.plan = plan_enforcement(settings, breakdown, checkpoint.units(), {});
      status.problem = enforcer.apply(status.plan);
      loop.run_until_idle();
      EXPECT_FALSE(enforcer.is_busy());
      enforcer.allow_retry();
    }
    return status;
  }
  Amount memory_max() const { return *machine.machine().cgroup(kSlice).memory_limit(); }

  FakeMachine machine;
  const Folder& root = machine.root();
  FakeSystemd systemd{machine};
};

TEST(Enforcement, ASecondAgentFindsNothingToDo) {
  EnforcerRuns host;
  EXPECT_FALSE(host.run("1Gi").problem);
  EXPECT_EQ(host.memory_max(), 3_GiB);
  host.systemd.calls.clear();
  host.run("1Gi");
  EXPECT_THAT(host.systemd.calls, testing::IsEmpty());
}

TEST(Enforcement, TheBootLimitsNeverHoldTheTripwire) {
  EnforcerRuns host;
  host.run("1Gi");
  const std::string saved = read_file(host.root.path() + "/etc/allot/last-limits/allot.slice");
  EXPECT_THAT(saved, testing::HasSubstr("MemoryMax=3221225472"));
  EXPECT_THAT(saved, testing::Not(testing::HasSubstr("MemoryHigh")));
}

TEST(Enforcement, ALooserCapOfTheAdministratorsBindsOnceTheLimitGrows) {
  EnforcerRuns host;
  host.root.write("/etc/systemd/system/allot.slice.d/10-cap.conf",
                  "\xEF\xBB\xBF[Slice]\rMemoryMax = 2.5G\r\n");
  host.run("2Gi");
  EXPECT_EQ(host.memory_max(), 2_GiB);
  host.run("1Gi");
  EXPECT_EQ(host.memory_max(), 2560_MiB);
}

TEST(Enforcement, TheAdministratorsMemoryHighIsTheEvictionLimit) {
  EnforcerRuns host;
  host.root.write("/etc/systemd/system/allot.slice", "[Slice]\nMemoryHigh=1G\n");
  EXPECT_EQ(host.run("1Gi").plan.eviction_limit(), 1_GiB);
  EXPECT_EQ(host.memory_max(), 1124_MiB);
}

TEST(Enforcement, RestoringWritesNoLimitBelowUsage) {
  EnforcerRuns host;
  host.run("1Gi");
  host.root.write("/sys/fs/cgroup/allot.slice/memory.current", "2147483648");
  host.root.write("/sys/fs/cgroup/allot.slice/memory.stat", "active_file 0\ninactive_file 0\n");
  host.root.write("/etc/systemd/system/allot.slice", "[Slice]\nMemoryMax=1G\n");
  host.run("");
  EXPECT_EQ(host.memory_max(), 3_GiB);
}

// Returns how many calls it made to systemd.
std::size_t check_cap_with_failing_call(bool capped, std::size_t failing_call, bool takes_effect) {
  SCOPED_TRACE(
      fmt::format("capped: {}, call {}, takes effect: {}", capped, failing_call, takes_effect));
  EnforcerRuns host;
  if (capped) host.systemd.set_properties("allot.slice", {{Property::kMemoryMax, {2_GiB}}});
  host.systemd.failure_takes_effect = takes_effect;
  host.systemd.failing_call = failing_call;
  host.run("3Gi", 1);
  host.run("3.5Gi", 1);
  host.run("1Gi");
  EXPECT_EQ(host.memory_max(), capped ? 2_GiB : 3_GiB);
  host.run("");
  EXPECT_EQ(host.memory_max(), capped ? 2_GiB : Amount::unlimited());
  EXPECT_EQ(host.systemd.has_failed(), failing_call > 0);
  return host.systemd.calls.size();
}

TEST(Enforcement, WhicheverCallFailsTheAdministratorsCapIsNeitherLostNorInvented) {
  for (const bool capped : {true, false}) {
    const std::size_t calls = check_cap_with_failing_call(capped, 0, false);
    ASSERT_GE(calls, 8);
    for (std::size_t failing = 1; failing <= calls && !HasFailure(); ++failing) {
      check_cap_with_failing_call(capped, failing, true);
      check_cap_with_failing_call(capped, failing, false);
    }
  }
}

TEST(Shrinking, FollowsTheExampleInItsHeader) {
  MemoryLimits limits{1024_MiB, 1124_MiB};
  std::vector<std::tuple<Amount, Amount, bool>> passes;
  for (const Amount charged : {900_MiB, 644_MiB, 388_MiB}) {
    limits = next_memory_limits({100_MiB, 200_MiB}, limits.eviction_limit, limits.max,
                                {{charged, 200_MiB, {}}, 300_MiB});
    passes.emplace_back(limits.eviction_limit, limits.max, limits.more_steps);
  }
  EXPECT_THAT(passes, testing::ElementsAre(std::tuple{644_MiB, 744_MiB, true},
                                           std::tuple{388_MiB, 488_MiB, true},
                                           std::tuple{330_MiB, 430_MiB, false}));
}

TEST(Shrinking, TheEvictionLimitRestsATenthAboveThePeakOrAtTheRequests) {
  const MemoryLimits goal{100_MiB, 200_MiB};
  const cgroups::MemoryUse now{200_MiB, 200_MiB, {}};
  EXPECT_EQ(next_memory_limits(goal, 1_GiB, 1124_MiB, {now, 300_MiB}).eviction_limit, 330_MiB);
  EXPECT_EQ(next_memory_limits(goal, 1_GiB, 1124_MiB, {now, 300_MiB, 500_MiB}).max, 600_MiB);
  EXPECT_EQ(next_memory_limits(goal, 1_GiB, 320_MiB, {now, 300_MiB}).eviction_limit, 310_MiB);
  EXPECT_EQ(next_memory_limits(goal, std::nullopt, 320_MiB, {now, 300_MiB}).eviction_limit,
            310_MiB);
  EXPECT_EQ(next_memory_limits(goal, 310_MiB, 410_MiB, {now, 300_MiB}).eviction_limit, 310_MiB);
}

TEST(Shrinking, TheLimitNeverFallsBelowUsageNorByMoreThanAStepOfCache) {
  for_each_seed(5000, [](Dice& dice) {
    const Amount usage = dice.up_to(8_GiB);
    const cgroups::MemoryUse now{usage + dice.up_to(8_GiB), usage, {}};
    const Amount in_kernel = dice.flip() ? Amount::unlimited() : now.charged + dice.up_to(4_GiB);
    const Amount goal = dice.up_to(8_GiB);
    const auto known = dice.flip() ? std::optional{dice.up_to(16_GiB)} : std::nullopt;
    const MemoryLimits next =
        next_memory_limits({goal, goal + dice.up_to(200_MiB)}, known, in_kernel,
                           {now, dice.up_to(8_GiB), dice.up_to(8_GiB), dice.flip()});
    EXPECT_GE(next.max, usage);
    EXPECT_GE(next.max, now.charged - 256_MiB);
    EXPECT_GE(next.max, next.eviction_limit);
  });
}

}  // namespace
}  // namespace allot::agent
