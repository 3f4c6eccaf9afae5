#include <gmock/gmock.h>

#include "lib/event/backoff.h"
#include "tests/harness/fake_clock.h"

namespace allot {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

TEST(Backoff, GrowsUpToItsLongestWaitHoweverManyFailuresThereAre) {
  const auto waits = [](Backoff backoff) {
    std::vector<Duration> found;
    for (const unsigned failures : {1, 2, 3, 4, 5, 64, 1'000'000}) {
      found.push_back(backoff.after(failures));
    }
    return found;
  };
  EXPECT_THAT(waits({1s, 10s}), ElementsAre(1s, 2s, 4s, 8s, 10s, 10s, 10s));
  EXPECT_THAT(waits({2s, 9s, Backoff::Growth::kLinear}), ElementsAre(2s, 4s, 6s, 8s, 9s, 9s, 9s));
}

class Timers : public testing::Test {
 protected:
  Action note(const char* name) {
    return [this, name] { fired.emplace_back(name); };
  }
  void advance(Duration time) {
    clock.set(clock.now() + time);
    loop.run_until_idle();
  }

  FakeClock clock;
  EventLoop loop{clock};
  std::vector<std::string> fired;
};

TEST_F(Timers, FireOnceInOrderAndNeverEarly) {
  Timer late{loop, note("late")};
  Timer early{loop, note("early")};
  late.fire_in(2s);
  early.fire_in(1s);
  advance(999ms);
  EXPECT_THAT(fired, ElementsAre());
  advance(1h);
  advance(1h);
  EXPECT_THAT(fired, ElementsAre("early", "late"));
}

TEST_F(Timers, FireWithinOnlyBringsATimerForward) {
  Timer timer{loop, note("timer")};
  timer.fire_within(5s);
  timer.fire_within(9s);
  EXPECT_EQ(loop.next_timer(), clock.now() + 5s);
  timer.fire_within(1s);
  EXPECT_EQ(loop.next_timer(), clock.now() + 1s);
  timer.fire_in(9s);
  EXPECT_EQ(loop.next_timer(), clock.now() + 9s);
}

TEST_F(Timers, OneThatIsDueCanStillBeDestroyed) {
  std::optional<Timer> second{std::in_place, loop, note("second")};
  Timer first{loop, [&] { second.reset(); }};
  Timer third{loop, note("third")};
  first.fire_in(1s);
  second->fire_in(2s);
  third.fire_in(3s);
  advance(3s);
  EXPECT_THAT(fired, ElementsAre("third"));
}

TEST_F(Timers, OneThatThrowsDoesNotStopTheLoop) {
  Timer first{loop, [] { throw bad_input("on purpose"); }};
  Timer second{loop, note("second")};
  first.fire_in(1s);
  second.fire_in(1s);
  advance(1s);
  EXPECT_THAT(fired, ElementsAre("second"));
}

}  // namespace
}  // namespace allot
