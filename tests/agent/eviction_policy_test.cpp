#include "agent/eviction/eviction_policy.h"

#include "agent/eviction/poll_interval.h"
#include "tests/harness/folder.h"
#include "tests/harness/seeded.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

struct Job {
  Amount usage{};
  Amount request{};
  std::int32_t priority = 0;
};

// A node on a fake clock, which runs the policy every 100 ms. A victim ends at once, unless
// `victims_linger` is set.
class FakePolicyNode {
 public:
  explicit FakePolicyNode(Amount eviction_limit, Amount capacity = 64_GiB) : capacity_(capacity) {
    rules.eviction_limit = eviction_limit;
    rules.hard[kMemoryAvailable].value = Threshold::parse(kMemoryAvailable, "100Mi");
  }

  void run(const std::string& name, const Job& job) {
    jobs_.push_back({.id = ++ids_,
                     .name = name,
                     .declared = {{{kMemory, job.request}}, job.priority},
                     .usage = {{kMemory, job.usage}}});
    advance(1s);
  }
  void grow(const std::string& name, Amount by) {
    for (Amount grown; grown < by; grown += 10_MiB) {
      const auto job = std::ranges::find(jobs_, name, &Workload::name);
      if (job == jobs_.end() && name != "the system") return;
      (job == jobs_.end() ? system : job->usage[kMemory]) += 10_MiB;
      advance(100ms);
    }
  }
  void advance(Duration time) {
    for (const Instant end = now_ + time; now_ < end; now_ += 100ms) run_policy();
  }
  Pressures pressures() const { return policy_.pressures(now_); }

  EvictionRules rules;
  Amount system;
  Amount orphaned;
  std::optional<double> stall;
  bool readable = true;
  bool victims_linger = false;
  std::vector<std::string> evicted;

 private:
  void run_policy() {
    Amount used = orphaned;
    for (const Workload& job : jobs_) used += job.usage.at(kMemory);
    Sample readings;
    if (stall && !jobs_.empty()) readings.stall = {*stall, jobs_.back().id};
    if (readable) {
      readings.slice = cgroups::MemoryUse{used + 8_GiB, used, {}};
      readings.machine[kMemoryAvailable] = {capacity_, capacity_ - system - used};
    }
    policy_.set_rules(rules);
    policy_.observe(readings, jobs_, now_);
    for (const EvictionDecision& decision : policy_.decide_all(now_)) {
      const auto& victim = decision.victim;
      if (!victim) continue;
      const std::uint64_t id = victim->workload->id;
      evicted.push_back(victim->workload->name);

      if (!victims_linger) std::erase_if(jobs_, [&](const Workload& job) { return job.id == id; });
      return;
    }
  }

  Amount capacity_;
  EvictionPolicy policy_;
  std::vector<Workload> jobs_;
  std::uint64_t ids_ = 0;
  Instant now_{1h};
};

TEST(Eviction, SparesAWorkloadWithinItsRequestWhateverItsPriority) {
  FakePolicyNode node{4_GiB};
  node.run("quiet", {3_GiB, 3_GiB, -5});
  node.run("leak", {2_GiB, 256_MiB, 5});
  EXPECT_THAT(node.evicted, ElementsAre("leak"));
}

TEST(Eviction, AmongThoseOverTheirRequestLowerPriorityThenLargerExcessGoes) {
  FakePolicyNode node{4_GiB};
  node.run("important", {2_GiB, 1_MiB, 9});
  node.run("modest", {1_GiB, 900_MiB});
  node.run("greedy", {900_MiB, 100_MiB});
  node.grow("important", 200_MiB);
  EXPECT_THAT(node.evicted, ElementsAre("greedy"));
}

TEST(Eviction, WithoutRequestsTheGrowingGoBeforeTheLarge) {
  FakePolicyNode node{4_GiB};
  node.run("leak", {10_MiB});
  node.run("large", {3_GiB});
  node.grow("leak", 2_GiB);
  EXPECT_THAT(node.evicted, ElementsAre("leak"));
}

TEST(Eviction, OnALargeMachineEvenAVerySlowLeakGoesFirst) {
  EvictionPolicy policy;
  policy.set_rules({.eviction_limit = 60_GiB});
  Instant now{1h};
  for (Amount leaked = 20_GiB - 100_MiB; policy.thresholds_met().empty(); leaked += 1_MiB) {
    const std::vector<Workload> found{{.id = 1, .unit = "large", .usage = {{kMemory, 40_GiB}}},
                                      {.id = 2, .unit = "leak", .usage = {{kMemory, leaked}}}};
    policy.observe({cgroups::MemoryUse{40_GiB + leaked, 40_GiB + leaked, {}}}, found, now += 1min);
  }
  EXPECT_EQ(policy.decide(policy.thresholds_met().at(0)).victim.value().workload->unit, "leak");
}

TEST(Eviction, ANewAgentKnowsWhoGrewSinceTheLastReport) {
  EvictionPolicy policy;
  policy.set_rules({.eviction_limit = 4_GiB});
  policy.restore_usage({{"large", {{kMemory, 3_GiB}}}, {"leak", {{kMemory, 1_MiB}}}});
  const std::vector<Workload> found{{.id = 1, .unit = "large", .usage = {{kMemory, 3_GiB}}},
                                    {.id = 2, .unit = "leak", .usage = {{kMemory, 2_GiB}}}};
  policy.observe({cgroups::MemoryUse{5_GiB, 5_GiB, {}}}, found, Instant{1h});
  EXPECT_EQ(policy.decide(policy.thresholds_met().at(0)).victim.value().workload->unit, "leak");
}

TEST(Eviction, NeverEvictsACriticalWorkloadOrOthersWhoseEvictionWouldNotHelp) {
  FakePolicyNode node{4_GiB};
  node.run("small", {10_MiB});
  node.run("vital", {5_GiB, {}, kCriticalPriority});
  EXPECT_THAT(node.evicted, IsEmpty());
  EXPECT_THAT(node.pressures(), ElementsAre(kMemoryPressure));
}

TEST(Eviction, WaitsForAVictimThatFreesItsMemorySlowly) {
  FakePolicyNode node{4_GiB};
  node.victims_linger = true;
  node.run("quiet", {3_GiB});
  node.run("leak", {2_GiB});
  node.advance(60s);
  EXPECT_THAT(node.evicted, ElementsAre("leak"));
}

TEST(Eviction, NobodyIsEvictedForALeakOutsideOrOrphanedFilesOrAFailedReading) {
  FakePolicyNode outside{4_GiB, 5_GiB};
  outside.run("quiet", {3_GiB});
  outside.grow("the system", 2_GiB);
  EXPECT_THAT(outside.evicted, IsEmpty());
  EXPECT_THAT(outside.pressures(), ElementsAre(kMemoryPressure));

  FakePolicyNode orphans{4_GiB};
  orphans.run("quiet", {1_GiB});
  orphans.orphaned = 3500_MiB;
  orphans.advance(5s);
  EXPECT_THAT(orphans.evicted, IsEmpty());

  FakePolicyNode unreadable{4_GiB};
  unreadable.readable = false;
  unreadable.run("large", {5_GiB});
  EXPECT_THAT(unreadable.evicted, IsEmpty());
}

TEST(Eviction, EvictsTheWorkloadThatRunsTheMachineShortOfMemory) {
  FakePolicyNode node{4_GiB, 5_GiB};
  node.system = 2_GiB;
  node.run("quiet", {2_GiB});
  node.run("leak", {10_MiB});
  node.grow("leak", 2_GiB);
  EXPECT_THAT(node.evicted, ElementsAre("leak"));
}

TEST(Eviction, ASoftThresholdWaitsAndItsConditionOutlastsIt) {
  FakePolicyNode node{4_GiB, 5_GiB};
  node.rules.settings.soft[kMemoryAvailable].value = Threshold::parse(kMemoryAvailable, "2Gi");
  node.rules.settings.soft_grace[kMemoryAvailable] = 30s;
  node.advance(1s);
  node.run("job", {3500_MiB});
  node.advance(28s);
  EXPECT_THAT(node.evicted, IsEmpty());
  node.advance(2s);
  EXPECT_THAT(node.evicted, ElementsAre("job"));
  node.advance(4min);
  EXPECT_THAT(node.pressures(), ElementsAre(kMemoryPressure));
  node.advance(1min);
  EXPECT_THAT(node.pressures(), IsEmpty());
}

TEST(Eviction, GoesOnUntilTheMinimumReclaim) {
  FakePolicyNode node{4_GiB};
  node.rules.settings.minimum_reclaim[kMemoryAvailable].value =
      Threshold::parse(kMemoryAvailable, "1Gi");
  node.run("kept", {2800_MiB, 3_GiB});
  node.run("second", {700_MiB, 1_MiB, 2});
  node.run("first", {700_MiB, 1_MiB, 1});
  EXPECT_THAT(node.evicted, ElementsAre("first", "second"));
}

TEST(Eviction, AStallCountsOnlyWhenSustainedNearTheEvictionLimit) {
  FakePolicyNode node{4_GiB};
  node.stall = 80;
  node.run("job", {2_GiB});
  node.advance(60s);
  node.grow("job", 1700_MiB);
  EXPECT_THAT(node.evicted, IsEmpty());
  node.advance(15s);
  EXPECT_THAT(node.evicted, ElementsAre("job"));
}

TEST(Eviction, AShrinkEvictsNoMoreThanItNeeds) {
  FakePolicyNode node{8_GiB};
  node.run("tiny", {20_MiB, {}, -1});
  node.run("large", {2_GiB});
  node.run("kept", {2_GiB, 2_GiB});
  node.advance(20min);
  node.rules.must_fit = {{kMemory, 3_GiB}};
  node.advance(5s);
  EXPECT_THAT(node.evicted, ElementsAre("large"));
  EXPECT_THAT(node.pressures(), IsEmpty());
}

TEST(Eviction, AmongAnyQuietBystandersOnlyTheLeakIsEvicted) {
  for_each_seed(150, [](Dice& dice) {
    FakePolicyNode node{4_GiB};
    const bool declared = dice.flip();
    node.run("leak", {1_MiB, declared ? 64_MiB : Amount{}});
    for (int others = 1 + dice.below(6); others > 0; --others) {
      const Amount usage = dice.up_to(600_MiB);
      node.run("quiet", {usage, declared ? usage + dice.up_to(20_MiB) : Amount{}});
    }
    node.grow("leak", 5_GiB);
    EXPECT_THAT(node.evicted, ElementsAre("leak"));
  });
}

TEST(PollInterval, IsLongWhileUsageIsSteadyAndShortensAsALeakNearsTheLimit) {
  const EvictionRules rules{.eviction_limit = 4_GiB};
  PollInterval interval;
  Instant now{1h};
  const auto observe = [&](Amount used, Duration later) {
    interval.observe(rules, {cgroups::MemoryUse{used, used, {}}}, 40_MiB, now += later);
    return interval.until_next_poll(true, true);
  };
  for (int i = 0; i < 8; ++i) observe(3_GiB, 1s);
  EXPECT_EQ(observe(3_GiB, 1s), 2s);
  EXPECT_EQ(interval.event_pause(), 500ms);
  EXPECT_LE(observe(4000_MiB, 1s), 100ms);
  EXPECT_LE(observe(4090_MiB, 90ms), 3ms);
  EXPECT_LE(observe(4090_MiB, 100ms), 3ms);
  EXPECT_GE(observe(4090_MiB, 300ms), 100ms);
}

}  // namespace
}  // namespace allot::agent
