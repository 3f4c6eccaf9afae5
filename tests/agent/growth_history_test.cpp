// How much of a workload's past counts as its present growth.

#include "agent/eviction/growth_history.h"

#include <gtest/gtest.h>

#include <utility>

#include "tests/harness/dice.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// A workload that starts now. While it grows, it is scanned every 100 ms.
class Grower {
 public:
  void wait(Duration time) { now_ += time; }
  void take(Amount amount, Duration within = 100ms) {
    for (std::int64_t scans = within / 100ms; scans > 0; --scans) {
      const Instant since = std::exchange(now_, now_ + 100ms);
      history_.add(amount.scaled(1, within / 100ms), since, moment());
    }
  }
  void take_during_an_outage(Amount amount) { history_.add(amount, std::nullopt, moment()); }

  // In whole MiB, or zero if it has stopped.
  std::int64_t growing_by() const {
    const Growth growth = history_.growth(moment());
    return growth.is_growing ? (growth.amount + 512_KiB).count() / (1_MiB).count() : 0;
  }

 private:
  GrowthHistory::Moment moment() const { return {now_, 1_MiB, 4_MiB, 20_MiB, {}}; }

  Instant now_{1h};
  GrowthHistory history_{now_};
};

TEST(GrowthHistory, ALeakInStepsCountsWholeAndWithoutItsStartUp) {
  Grower leak;
  leak.take(200_MiB, 1s);
  for (int steps = 1; steps <= 100; ++steps) {
    leak.wait(30s);
    leak.take(8_MiB);
    EXPECT_EQ(leak.growing_by(), steps * 8);
  }
  leak.wait(45s);
  EXPECT_EQ(leak.growing_by(), 800);
}

TEST(GrowthHistory, ASmoothLeakCountsWholeAndWithoutItsStartUp) {
  Grower leak;
  leak.take(100_MiB, 1s);
  for (int tens = 1; tens <= 30; ++tens) {
    leak.take(10_MiB, 10s);
    EXPECT_NEAR(leak.growing_by(), tens * 10, 1);
  }
}

TEST(GrowthHistory, OneLongPauseEndsARun) {
  Grower fast;
  fast.take(200_MiB, 1s);
  fast.wait(9min);
  fast.take(105_MiB, 1s);
  EXPECT_EQ(fast.growing_by(), 105);

  Grower slow;
  slow.take(300_MiB, 300s);
  slow.wait(20s);
  slow.take(12_MiB);
  EXPECT_NEAR(slow.growing_by(), 12, 1);
}

TEST(GrowthHistory, TheLastFewMegabytesOfAWarmUpMayBeSeenLate) {
  Grower job;
  job.take(600_MiB, 6s);
  job.wait(1s);
  job.take(4_MiB);
  EXPECT_EQ(job.growing_by(), 4);
}

TEST(GrowthHistory, ALeakThatIsThrottledKeepsItsWholeGrowth) {
  for (int last = 1; last <= 20; ++last) {
    Grower leak;
    leak.take(800_MiB, 1s);
    leak.take((1_MiB).scaled(last, 1));
    EXPECT_GE(leak.growing_by(), 800) << last;
  }
}

TEST(GrowthHistory, ALargeStepAfterASlowCreepHasStoppedSoonAfter) {
  Grower service;
  for (int steps = 0; steps < 5; ++steps) {
    service.take(4_MiB);
    service.wait(1min);
  }
  service.take(300_MiB, 1s);
  service.wait(5s);
  EXPECT_EQ(service.growing_by(), 0);
}

TEST(GrowthHistory, RisingNeverCountsForLessThanStandingStill) {
  for (int seed = 0; seed < 1000; ++seed) {
    Dice dice{seed};
    const auto up_to_twelve_doublings = [&] { return 1 + dice.below(1 << dice.below(13)); };
    Grower rising;
    for (int step = 0; step < 50; ++step) {
      if (dice.flip()) rising.wait(up_to_twelve_doublings() * 25ms);
      Grower still = rising;
      still.wait(100ms);
      rising.take((128_KiB).scaled(up_to_twelve_doublings(), 1));
      ASSERT_GE(rising.growing_by(), still.growing_by()) << "seed " << seed << ", step " << step;
    }
  }
}

TEST(GrowthHistory, LargeStepsHaveStoppedSoonAfterOneIsMissed) {
  Grower job;
  job.take(80_MiB);
  for (int more = 0; more < 3; ++more) {
    job.wait(2min);
    job.take(80_MiB);
  }
  job.wait(2min);
  EXPECT_EQ(job.growing_by(), 320);
  job.wait(2min);
  EXPECT_EQ(job.growing_by(), 0);
}

TEST(GrowthHistory, GrowthDuringAnOutageIsPartOfTheRunThatGoesOn) {
  Grower leak;
  leak.take_during_an_outage(200_MiB);
  leak.take(60_MiB, 3s);
  EXPECT_EQ(leak.growing_by(), 260);
}

}  // namespace
}  // namespace allot::agent
