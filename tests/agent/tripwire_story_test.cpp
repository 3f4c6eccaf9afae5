// What happens when the kernel cannot reclaim what allot takes for cache.

#include <fstream>

#include "tests/harness/test_node.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kLeakEvicted = "Evicted leak allocatableMemory.available";
constexpr const char* kShortage = "Shortage allocatableMemory.available";
constexpr std::int64_t kPagesOfALongScan = 80'000;

// 200Mi are allocatable, and MemoryMax is 300Mi. A reader has long held 40Mi.
struct ReadersNode : TestNode {
  explicit ReadersNode(const std::string& settings = "")
      : TestNode{"allocatable: {memory: 200Mi}\n" + settings} {
    EXPECT_EQ(run("reader"), "ok");
    processes("reader").memory = 40_MiB;
    advance(1min);
  }

  // A leak takes the last 50Mi, and passes the tripwire by `overshoot`.
  void leak_into_the_tripwire(Amount overshoot) {
    processes("reader").cache = 110_MiB;
    ASSERT_EQ(run("leak"), "ok");
    grow("leak", 48_MiB, 20_MiB);
    processes("leak").memory = 50_MiB + overshoot;
    advance({});
  }

  // Ten times a second the kernel tries to reclaim down to the tripwire, and scans and frees this
  // many pages each time.
  void try_to_reclaim(Duration time, std::int64_t scanned = 0, std::int64_t freed = 0) {
    for (Duration passed{}; passed < time; passed += 100ms) {
      machine.scanned_pages += Amount{scanned};
      machine.reclaimed_pages += Amount{freed};
      machine.write_cgroup_file("/allot.slice", "memory.events.local",
                                fmt::format("high {}\n", ++attempts));
      attempts_inside += is_a_workload_at_its_own_limit ? 1 : 0;
      machine.write_cgroup_file("/allot.slice", "memory.events",
                                fmt::format("high {}\nmax {}\n", attempts, attempts_inside));
      machine.update();
      if (passed % 500ms == 0ms) call("GetStatus");  // in place of the kernel's event
      advance(100ms);
    }
  }

  bool has_tripwire() const { return slice_limit("memory.high") == 200_MiB; }

  bool is_a_workload_at_its_own_limit = false;
  int attempts = 0;
  int attempts_inside = 0;
};

TEST(TripwireStory, ALeakGoesWhenTheSliceStaysAboveTheTripwire) {
  ReadersNode node;
  node.leak_into_the_tripwire(2_MiB);
  node.call("GetStatus");
  node.advance(2s);
  ASSERT_THAT(node.events(), IsEmpty()) << "the kernel has not tried to reclaim yet";
  node.try_to_reclaim(2s);
  EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
  EXPECT_TRUE(node.has_tripwire());
}

TEST(TripwireStory, ALeakGoesWhenLongScansHoldItAtTheTripwire) {
  for (const Amount overshoot : {Amount{}, 16_KiB, 900_KiB}) {
    ReadersNode node;
    node.leak_into_the_tripwire(overshoot);
    node.try_to_reclaim(2s, kPagesOfALongScan);
    EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
    node.advance(5s);
    EXPECT_TRUE(node.is_running("reader"));
    EXPECT_TRUE(node.has_tripwire());
  }
}

// The few pages may be a neighbour's, which it reads again at once.
TEST(TripwireStory, AFewPagesForEachLongScanAreNoSuccess) {
  ReadersNode node;
  node.leak_into_the_tripwire(16_KiB);
  node.try_to_reclaim(2s, kPagesOfALongScan, 60);
  EXPECT_THAT(node.events(), ElementsAre(kLeakEvicted));
}

TEST(TripwireStory, LongScansThatFreeMuchAreNoFailure) {
  ReadersNode node;
  node.leak_into_the_tripwire(16_KiB);
  node.try_to_reclaim(20s, kPagesOfALongScan, kPagesOfALongScan / 20);
  EXPECT_THAT(node.events(), IsEmpty());
  EXPECT_TRUE(node.has_tripwire());
}

// The kernel does not count the slab that it reclaims, so such attempts also show no page.
TEST(TripwireStory, ShortScansAtTheTripwireAreNoFailure) {
  ReadersNode node;
  node.leak_into_the_tripwire(16_KiB);
  node.try_to_reclaim(20s, 100);
  EXPECT_THAT(node.events(), IsEmpty());
  EXPECT_TRUE(node.has_tripwire());
}

TEST(TripwireStory, OneLongScanEvictsNobody) {
  ReadersNode node;
  node.leak_into_the_tripwire(16_KiB);
  node.try_to_reclaim(100ms);
  node.try_to_reclaim(100ms, kPagesOfALongScan * 2);
  node.try_to_reclaim(5s, 64, 64);
  EXPECT_THAT(node.events(), IsEmpty());
  EXPECT_TRUE(node.has_tripwire());
}

// Pages that were used recently are freed only at the third scan.
TEST(TripwireStory, TwoSlowScansOfTheCacheEvictNobody) {
  ReadersNode node;
  node.leak_into_the_tripwire(16_KiB);
  node.try_to_reclaim(1700ms, 4500);
  node.try_to_reclaim(5s, 64, 64);
  EXPECT_THAT(node.events(), IsEmpty());
}

TEST(TripwireStory, ScansThatMayBeForAWorkloadsOwnLimitEvictNobody) {
  ReadersNode node;
  node.leak_into_the_tripwire(16_KiB);
  node.is_a_workload_at_its_own_limit = true;
  node.try_to_reclaim(10s, kPagesOfALongScan, 60);
  EXPECT_THAT(node.events(), IsEmpty());
}

// Writing them makes room, so nobody is evicted. But they are too few to explain the long scans.
TEST(TripwireStory, SomeDirtyPagesDoNotLeaveTheSliceStalled) {
  ReadersNode node;
  node.machine.dirty_cache = 10_MiB;
  node.leak_into_the_tripwire(16_KiB);
  node.try_to_reclaim(4s, kPagesOfALongScan);
  EXPECT_THAT(node.events(), IsEmpty());
  EXPECT_EQ(node.slice_limit("memory.high"), Amount::unlimited());
}

TEST(TripwireStory, ACacheThatIsMostlyDirtyKeepsIt) {
  ReadersNode node;
  node.machine.dirty_cache = 100_MiB;
  node.leak_into_the_tripwire(16_KiB);
  node.try_to_reclaim(10s, kPagesOfALongScan);
  EXPECT_THAT(node.events(), IsEmpty());
  EXPECT_TRUE(node.has_tripwire());
}

TEST(TripwireStory, ItIsLiftedWhenNobodyIsToBlame) {
  for (const auto& [cache, pages] : {std::pair{180_MiB, 0L}, {160_MiB, kPagesOfALongScan}}) {
    ReadersNode node{"evictionMinimumReclaim: {memory.available: 180Mi}"};
    node.processes("reader").cache = cache;
    node.try_to_reclaim(4s, pages);
    EXPECT_EQ(node.slice_limit("memory.high"), Amount::unlimited());
    EXPECT_EQ(node.condition(kEnforced), "False: TripwireLifted");
    EXPECT_THAT(node.events(), ElementsAre(kShortage));
    node.processes("reader").cache = {};
    node.advance(3s);
    EXPECT_TRUE(node.has_tripwire());
  }
}

TEST(TripwireStory, ItIsLiftedWhileSystemdIsBusy) {
  ReadersNode node;
  node.systemd.reloading = true;
  node.processes("reader").cache = 180_MiB;
  node.try_to_reclaim(4s);
  EXPECT_EQ(node.slice_limit("memory.high"), Amount::unlimited());

  // systemd writes the old value again, and reclaims for as long as it has the file open.
  std::ofstream high{node.machine.machine().cgroup("/allot.slice").file("memory.high")};
  high << (200_MiB).count() << std::flush;
  ASSERT_TRUE(node.has_tripwire());
  node.advance(1s);
  EXPECT_EQ(node.slice_limit("memory.high"), Amount::unlimited());

  high.close();
  node.systemd.reloading = false;
  node.advance(1s);
  EXPECT_EQ(node.slice_limit("memory.high"), Amount::unlimited());
  node.processes("reader").cache = {};
  node.advance(3s);
  EXPECT_TRUE(node.has_tripwire());
}

TEST(TripwireStory, AnAdministratorsOwnMemoryHighIsNeverLifted) {
  ReadersNode node;
  node.systemd.set_properties("allot.slice", {{Property::kMemoryHigh, {190_MiB}}});
  node.advance(2s);
  node.systemd.on_call = [&] { EXPECT_EQ(node.slice_limit("memory.high"), 190_MiB); };
  node.processes("reader").cache = 180_MiB;
  node.try_to_reclaim(4s);
  EXPECT_EQ(node.slice_limit("memory.high"), 190_MiB);
}

TEST(TripwireStory, NorIsOneThatIsSetAfterALift) {
  ReadersNode node;
  node.processes("reader").cache = 180_MiB;
  node.try_to_reclaim(4s);
  node.machine.write_cgroup_file("/allot.slice", "memory.high", std::to_string((190_MiB).count()));
  node.advance(2s);
  EXPECT_EQ(node.slice_limit("memory.high"), 190_MiB);
}

// The slice is 20Mi over the tripwire, which leaves 80Mi below MemoryMax.
void lift_the_tripwire_and_leak(ReadersNode& node) {
  node.processes("reader").cache = 180_MiB;
  node.try_to_reclaim(4s);
  ASSERT_EQ(node.run("leak"), "ok");
  node.grow("leak", 36_MiB, 20_MiB);
  ASSERT_FALSE(node.has_tripwire());
  node.grow("leak", 8_MiB, 20_MiB);
  ASSERT_TRUE(node.has_tripwire());
}

TEST(TripwireStory, ALeakAfterALiftBringsItBackAndGoes) {
  ReadersNode node;
  lift_the_tripwire_and_leak(node);
  node.processes("reader").cache += 10_MiB;  // The leak is not the whole of the rise.
  node.try_to_reclaim(2s);
  EXPECT_THAT(node.events(), testing::Contains(kLeakEvicted));
  node.try_to_reclaim(5s);
  EXPECT_TRUE(node.is_running("reader"));
}

TEST(TripwireStory, GrowthAfterALiftIsSparedIfTheKernelCanReclaimAgain) {
  ReadersNode node;
  lift_the_tripwire_and_leak(node);
  node.processes("reader").cache = 160_MiB - node.processes("leak").memory;
  node.try_to_reclaim(5s, 64, 64);
  EXPECT_THAT(node.events(), ElementsAre(kShortage));
  EXPECT_TRUE(node.has_tripwire());
}

}  // namespace
}  // namespace allot::agent
