#include "agent/enforcement/keeper.h"
#include "tests/harness/folder.h"
#include "tests/harness/seeded.h"

namespace allot {
namespace {

using namespace std::chrono_literals;
const std::string kSlice = "/allot.slice";

// Keeps runtime drop-ins and cgroup files as systemd does, under a movable root.
class FakeSystemd final : public ServiceManager {
 public:
  FakeSystemd(EventLoop& loop, const Folder& root) : loop_(loop), root_(root) {}

  bool is_reloading() override { return false; }
  void ask_version(std::function<void(std::optional<int>)> done) override { done(252); }
  void set_limits(const std::string& unit, const Limits& limits, Done done) override {
    answer(done, [&] { set(unit, limits); });
  }
  void start(const std::string& /*unit*/, Done done) override {
    answer(done, [] {});
  }
  void start_transient(const TransientUnit& /*unit*/, Done done) override {
    answer(done, [] {});
  }
  void stop(const std::string& /*unit*/, Done done) override {
    answer(done, [] {});
  }
  void kill(const std::string& /*unit*/, int /*signal*/, Done done) override {
    answer(done, [] {});
  }
  void reload(Done done) override {
    answer(done, [] {});
  }

  void set(const std::string& unit, const Limits& limits) const {
    for (const auto& [property, limit] : limits) {
      root_.write(
          runtime_drop_in("", unit, property),
          fmt::format("[Slice]\n{}={}\n", info(property).name, format_limit(property, limit)));
      const Amount shown = as_in_kernel(property, limit).amount;
      root_.write(fmt::format("/sys/fs/cgroup/{}/{}", unit, info(property).kernel_file),
                  shown.is_unlimited() ? "max" : std::to_string(shown.count()));
    }
  }

  int calls = 0;
  int failing_call = 0;
  bool failure_takes_effect = false;

 private:
  void answer(const Done& done, const Action& effect) {
    const bool fails = ++calls == failing_call;
    if (!fails || failure_takes_effect) effect();
    loop_.post([done, fails] { done(fails ? Outcome{failure("lost")} : std::nullopt); });
  }

  EventLoop& loop_;
  const Folder& root_;
};

class FakeHost {
 public:
  FakeHost() {
    root.write("/sys/fs/cgroup/system.slice/cpu.weight", "100");
    make_folder(root.path() + "/run/allot");
  }

  // Starts an agent, lets it make some passes, and ends it.
  Hold run(const std::string& reserved, int passes = 6) {
    const Settings settings = build_settings(
        {reserved.empty() ? Assignment{"enforceNodeAllocatable", "", "none", "test"}
                          : Assignment{"systemReserved", "memory", reserved, "test"}});
    const Machine machine{root.path()};
    Ledger ledger{machine, root.path() + "/run/allot"};
    std::optional<Enforcer> enforcer;
    Hold held;
    {
      Worker disk;
      enforcer.emplace(loop, systemd, ledger, disk, machine, "/state", [] {});
      for (; passes > 0; --passes) {
        ledger.inspect(kSlice);
        Capacity capacity{.resources = {{kMemory, {4_GiB, "test"}}}};
        ledger.add_caps(kSlice, capacity);
        held = hold(settings, allocate(settings.policy, capacity),
                    {{}, false, true, [] { return Peaks{}; }}, machine, ledger, *enforcer);
        EXPECT_TRUE(loop.run_until([&] { return !enforcer->is_busy(); }, 30s));
        enforcer->allow_retry();
      }
    }
    bool drained = false;
    loop.post([&] { drained = true; });
    loop.run_until([&] { return drained; });
    return held;
  }
  Amount memory_max() const { return *Machine{root.path()}.cgroup(kSlice).memory_limit(); }

  Folder root;
  EventLoop loop;
  FakeSystemd systemd{loop, root};
};

TEST(Enforcement, ASecondAgentFindsNothingToDo) {
  FakeHost host;
  EXPECT_FALSE(host.run("1Gi").shortfall);
  EXPECT_EQ(host.memory_max(), 3_GiB);
  host.systemd.calls = 0;
  host.run("1Gi");
  EXPECT_EQ(host.systemd.calls, 0);
}

TEST(Enforcement, TheBootLimitsNeverHoldTheTripwire) {
  FakeHost host;
  host.run("1Gi");
  const std::string saved = read_file(host.root.path() + "/etc/allot/last-limits/allot.slice");
  EXPECT_THAT(saved, testing::HasSubstr("MemoryMax=3221225472"));
  EXPECT_THAT(saved, testing::Not(testing::HasSubstr("MemoryHigh")));
}

TEST(Enforcement, ALooserCapOfTheAdministratorsBindsOnceTheLimitGrows) {
  FakeHost host;
  host.root.write("/etc/systemd/system/allot.slice.d/10-cap.conf",
                  "[Slice]\r\nMemoryMax = 2.5G\r\n");
  host.run("2Gi");
  EXPECT_EQ(host.memory_max(), 2_GiB);
  host.run("1Gi");
  EXPECT_EQ(host.memory_max(), 2560_MiB);
}

TEST(Enforcement, TheAdministratorsMemoryHighIsTheLine) {
  FakeHost host;
  host.root.write("/etc/systemd/system/allot.slice", "[Slice]\nMemoryHigh=1G\n");
  EXPECT_EQ(host.run("1Gi").line, 1_GiB);
  EXPECT_EQ(host.memory_max(), 1124_MiB);
}

TEST(Enforcement, AReleaseWritesNoLimitBelowUsage) {
  FakeHost host;
  host.run("1Gi");
  host.root.write("/sys/fs/cgroup/allot.slice/memory.current", "2147483648");
  host.root.write("/sys/fs/cgroup/allot.slice/memory.stat", "active_file 0\ninactive_file 0\n");
  host.root.write("/etc/systemd/system/allot.slice", "[Slice]\nMemoryMax=1G\n");
  host.run("");
  EXPECT_EQ(host.memory_max(), 3_GiB);
}

TEST(Enforcement, WhicheverCallFailsTheAdministratorsCapIsNeitherLostNorInvented) {
  for (int variant = 0; variant < 48 && !testing::Test::HasFailure(); ++variant) {
    SCOPED_TRACE(variant);
    const bool capped = variant % 2 == 0;
    FakeHost host;
    if (capped) host.systemd.set("allot.slice", {{Property::kMemoryMax, {2_GiB}}});
    host.systemd.failure_takes_effect = variant / 2 % 2 == 0;
    host.systemd.failing_call = variant / 4 + 1;
    host.run("3Gi", 1);
    host.run("3.5Gi", 1);
    host.run("1Gi");
    EXPECT_EQ(host.memory_max(), capped ? 2_GiB : 3_GiB);
    host.run("");
    EXPECT_EQ(host.memory_max(), capped ? 2_GiB : Amount::unlimited());
  }
}

TEST(Shrinking, TheLineRestsATenthAboveThePeakOrAtTheRequests) {
  const MemoryLine goal{100_MiB, 200_MiB};
  const MemoryUse now{200_MiB, 200_MiB, {}};
  EXPECT_EQ(follow(goal, 1_GiB, 1124_MiB, {now, 300_MiB}).line, 330_MiB);
  EXPECT_EQ(follow(goal, 1_GiB, 1124_MiB, {now, 300_MiB, 500_MiB}).limit, 600_MiB);
  EXPECT_EQ(follow(goal, 1_GiB, 320_MiB, {now, 300_MiB}).line, 310_MiB);
  EXPECT_EQ(follow(goal, std::nullopt, 320_MiB, {now, 300_MiB}).line, 310_MiB);
  EXPECT_EQ(follow(goal, 310_MiB, 410_MiB, {now, 300_MiB}).line, 310_MiB);
}

TEST(Shrinking, TheLimitNeverFallsBelowUsageNorByMoreThanAStepOfCache) {
  for_each_seed(5000, [](Dice& dice) {
    const Amount usage = dice.up_to(8_GiB);
    const MemoryUse now{usage + dice.up_to(8_GiB), usage, {}};
    const Amount in_kernel = dice.flip() ? Amount::unlimited() : now.charged + dice.up_to(4_GiB);
    const Amount line = dice.up_to(8_GiB);
    const auto known = dice.flip() ? std::optional{dice.up_to(16_GiB)} : std::nullopt;
    const MemoryLine next = follow({line, line + dice.up_to(200_MiB)}, known, in_kernel,
                                   {now, dice.up_to(8_GiB), dice.up_to(8_GiB), dice.flip()});
    EXPECT_GE(next.limit, usage);
    EXPECT_GE(next.limit, now.charged - 256_MiB);
    EXPECT_GE(next.limit, next.line);
  });
}

}  // namespace
}  // namespace allot
