// Work that stays within allocatable can have all of it, and memory is counted as the kernel does.

#include "tests/harness/test_node.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kDefaults = "preset: general\nsystemReserved: {memory: null}\n";

// A machine that has been up for a while: the system is within its reservation, with a warm cache.
class UsedNode : public TestNode {
 public:
  explicit UsedNode(const std::string& settings = kDefaults) : TestNode(settings, Start::kLater) {
    machine.system_memory = 120_MiB;
    machine.system_cache = 2_GiB;
    machine.min_free = 66_MiB;
    systemd.add_service("sshd.service", "system.slice").memory = 60_MiB;
  }

  Amount allocatable() const { return parse_amount(kMemory, status().allocatable().at(kMemory)); }
  Amount system_limit(const char* file) const { return slice_limit(file, "/system.slice"); }

  void expect_all_of_allocatable_is_there() {
    ASSERT_EQ(run("job"), "ok");
    grow("job", allocatable().rounded_down_to(50_MiB) - 50_MiB, 500_MiB);
    ASSERT_TRUE(is_running("job"));
    processes("job").memory = allocatable();
    advance(1min);
    EXPECT_THAT(events(), IsEmpty());
    EXPECT_FALSE(machine.has_run_out);
    EXPECT_EQ(condition(kMemoryPressure), "False");
    EXPECT_EQ(condition(kReservationSufficient), "True");
  }
};

TEST(AllocatableStory, IsThereWhenTheSystemsCacheIsWarm) {
  UsedNode node;
  node.start_agent();
  EXPECT_EQ(node.allocatable().rounded_down_to(1_MiB), 4096_MiB - 379_MiB - 100_MiB);
  node.expect_all_of_allocatable_is_there();
  EXPECT_GE(node.system_limit("memory.min"), 60_MiB);
  EXPECT_GT(node.system_limit("memory.low"), node.system_limit("memory.min"));
}

TEST(AllocatableStory, IsThereWhenALoginTakesWhatAServiceHasGivenBack) {
  UsedNode node;
  node.machine.system_memory = 20_MiB;
  node.processes("sshd.service").memory = 230_MiB;
  node.start_agent();
  EXPECT_GE(node.system_limit("memory.min"), 230_MiB);
  node.processes("sshd.service").memory = 30_MiB;
  node.systemd.add_service("login.service", "user.slice").memory = 200_MiB;
  node.expect_all_of_allocatable_is_there();
}

TEST(AllocatableStory, GeneralOffersLessWhereTheKernelKeepsMuchFree) {
  UsedNode node;
  node.start_agent();
  const Amount usual = node.allocatable();
  node.machine.min_free = FakeMachine::kMemory.percent(5);
  node.advance(15s);
  EXPECT_LT(node.allocatable(), usual - 100_MiB);
  node.expect_all_of_allocatable_is_there();
}

TEST(AllocatableStory, KubeletsFiguresStayAndAConditionSaysThatTheyCannotBeMet) {
  UsedNode node{"systemReserved: {memory: 200Mi}"};
  node.machine.min_free = FakeMachine::kMemory.percent(5);
  node.start_agent();
  EXPECT_EQ(node.allocatable(), 3796_MiB);
  EXPECT_EQ(node.condition(kReservationSufficient), "False: ReservationTooSmall");
  EXPECT_THAT(node.message(kReservationSufficient), HasSubstr("304Mi more memory than the 200Mi"));
}

TEST(AllocatableStory, TheZfsCacheIsAvailableDownToItsMinimum) {
  UsedNode node;
  node.machine.system_cache = {};
  node.machine.zfs_cache = 4_GiB;
  node.machine.zfs_minimum = 256_MiB;
  node.start_agent();
  EXPECT_EQ(node.condition(kMemoryPressure), "False");
  node.expect_all_of_allocatable_is_there();
}

TEST(AllocatableStory, ChargedHugepagesAreCountedOnce) {
  TestNode node{"", TestNode::Start::kLater};
  node.machine.charge_hugepages(512_MiB);
  node.start_agent();
  EXPECT_EQ(node.status().allocatable().at(kMemory), "1536Mi");
  ASSERT_EQ(node.run("job", {.request = "hugepages-2Mi=400Mi", .limit = "memory=1600Mi"}), "ok");
  node.processes("job") = {.memory = 1500_MiB, .hugetlb = 400_MiB};
  node.advance(10s);
  EXPECT_THAT(node.events(), IsEmpty());
  EXPECT_EQ(node.status().usage().at(kMemory), "1500Mi");
  EXPECT_EQ(node.condition(kEnforced), "True");
  EXPECT_EQ(node.slice_limit("memory.high"), 1536_MiB + 400_MiB);
  EXPECT_EQ(node.slice_limit("memory.max"), 1636_MiB + 512_MiB);
  EXPECT_EQ(node.slice_limit("memory.max", "/allot.slice/allot-run-job.service"), 2000_MiB);
  ASSERT_EQ(node.set_allocatable("memory=1510Mi"), "ok");
  EXPECT_EQ(node.slice_limit("memory.high"), 1510_MiB + 400_MiB);
  EXPECT_EQ(node.condition(kEnforced), "True");
  node.machine.root().write("/etc/systemd/system/allot.slice", "[Slice]\nMemoryMax=1700M\n");
  node.systemd.daemon_reload();
  node.advance(2s);
  EXPECT_GT(node.slice_limit("memory.max"), 1900_MiB);
  EXPECT_EQ(node.condition(kEnforced), "False: Shrinking");
}

TEST(AllocatableStory, ZswappedPagesAreCountedOnce) {
  TestNode node{"workloadSwap: unlimited"};
  ASSERT_EQ(node.run("job"), "ok");
  node.processes("job") = {.memory = 1000_MiB, .zswapped = 1000_MiB};
  node.advance(20s);
  EXPECT_THAT(node.events(), IsEmpty());
  EXPECT_EQ(node.status().usage().at(kMemory), "2000Mi");
}

TEST(AllocatableStory, ASubSlicesMemoryMinPinsCacheAndIsARequest) {
  TestNode node{"allocatable: {memory: 200Mi}"};
  node.systemd.set_properties("allot-db.slice", {{Property::kMemoryMin, {160_MiB}}});
  node.systemd.add_service("db.service", "allot-db.slice").cache = 150_MiB;
  ASSERT_EQ(node.run("leak"), "ok");
  EXPECT_EQ(node.status().requested().at(kMemory), "160Mi");
  node.grow("leak", 60_MiB);
  node.advance(2s);
  EXPECT_THAT(node.events(), ElementsAre("Evicted leak allocatableMemory.available"));
}

TEST(AllocatableStory, AMemoryMinThatItsSliceDoesNotBackPinsNothing) {
  TestNode node{"allocatable: {memory: 200Mi}"};
  node.systemd.add_service("db.service", "allot-db.slice", {{Property::kMemoryMin, {160_MiB}}})
      .cache = 100_MiB;
  ASSERT_EQ(node.run("job"), "ok");
  node.grow("job", 100_MiB);
  node.advance(20s);
  EXPECT_THAT(node.events(), IsEmpty());
  EXPECT_EQ(node.status().usage().at(kMemory), "102Mi");
}

TEST(AllocatableStory, ARequestOnAChildCgroupCounts) {
  TestNode node{"allocatable: {memory: 500Mi}"};
  node.systemd.add_service("box.service", "allot.slice");
  node.machine.add_cgroup("/allot.slice/box.service/container");
  node.machine.write_cgroup_file("/allot.slice/box.service", "memory.low", "0");
  node.machine.write_cgroup_file("/allot.slice/box.service/container", "memory.low", "419430400");
  ASSERT_EQ(node.run("other"), "ok");
  node.grow("other", 200_MiB);
  node.grow("box.service", 350_MiB);
  EXPECT_THAT(node.events(), ElementsAre("Evicted other allocatableMemory.available"));
  EXPECT_EQ(node.status().requested().at(kMemory), "400Mi");
}

TEST(AllocatableStory, SharedMemoryThatAJobLeftIsCountedAtAdmissionAndNamed) {
  TestNode node;
  ASSERT_EQ(node.run("quiet", {.request = "memory=1Gi"}), "ok");
  node.machine.tmpfs_files["/allot.slice"] = 600_MiB;
  node.machine.root().write(
      "/proc/sysvipc/shm",
      "key shmid perms size cpid lpid nattch uid gid cuid cgid atime dtime ctime rss swap\n"
      "0 7 600 999999999 1 1 2 0 0 0 0 0 0 0 999999999 0\n"
      "0 32769 600 629145600 1 1 0 0 0 0 0 0 0 0 629145600 0\n");
  node.machine.update();
  EXPECT_THAT(
      node.run("eager", {.request = "memory=600Mi"}),
      HasSubstr("424Mi free (2Gi allocatable, 1Gi requested), and 600Mi of memory belongs to no"));
  node.advance(2s);
  EXPECT_THAT(node.run("again", {.request = "memory=600Mi"}), HasSubstr("segment 32769"));
  EXPECT_THAT(node.status().warnings(),
              ElementsAre(AllOf(HasSubstr("600Mi"), HasSubstr("ipcrm -m 32769"))));

  const auto queued = node.begin_run("queued", {.request = "memory=600Mi", .wait_for_room = true});
  node.advance(1s);
  EXPECT_FALSE(node.is_running("queued"));
  node.machine.tmpfs_files.clear();
  node.advance(3s);
  EXPECT_EQ(queued->result(), "ok");
  EXPECT_THAT(node.status().warnings(), IsEmpty());
}

}  // namespace
}  // namespace allot::agent
