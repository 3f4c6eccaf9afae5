#include "agent/fleet/replica_set.h"

#include <gmock/gmock.h>

namespace allot {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

// Two replicas of an older template run, and none of their four successors finds room.
class FullNode : public testing::Test {
 protected:
  void run_old(Amount cpu) {
    for (const char* name : {"web.1", "web.2"}) {
      set.note_found(name, {.requests = {{kCpu, cpu}}, .replica_hash = 1});
    }
    order.requests = {{kCpu, 250_mcpu}, {kMemory, 1_GiB}};
    order.entry.set_count(4);
    order.entry.set_replica_hash(2);
    EXPECT_THAT(set.decide(order, {}).stops, IsEmpty());
  }
  std::vector<std::string> stops_after_refusal() {
    set.note_no_room("no room", short_resources(room, {order.requests}), {});
    return set.decide(order, {}).stops;
  }

  ReplicaSet set;
  Order order;
  Room room{{{kCpu, 4_cpus}, {kMemory, 4_GiB}}, {{kCpu, 4_cpus}}};
};

TEST_F(FullNode, LargeReplicasMakeWayOneAtATimeAndAStartIsTriedBetween) {
  run_old(2_cpus);
  const auto first = stops_after_refusal();
  ASSERT_THAT(first, SizeIs(1));
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
  set.note_ended(first[0], "stopped", false, {});
  EXPECT_THAT(set.decide(order, {}).stops, IsEmpty());
  EXPECT_THAT(stops_after_refusal(), SizeIs(1));
}

TEST_F(FullNode, ReplicasWithinTheBookingStay) {
  run_old(250_mcpu);
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
}

TEST_F(FullNode, NoneMakesWayWhileOthersHoldWhatIsShort) {
  run_old(2_cpus);
  room.requested[kMemory] = 4_GiB;
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
}

TEST_F(FullNode, NoneMakesWayWhilePressureBarsItsSuccessors) {
  run_old(2_cpus);
  room.pressures = {"DiskPressure"};
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
}

}  // namespace
}  // namespace allot
