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
    acceptance.kept.requests = {{kCpu, 250_mcpu}};
    acceptance.kept.entry.set_count(4);
    acceptance.kept.entry.set_replica_hash(2);
  }
  std::vector<std::string> stops_after_refusal() {
    set.note_no_room("cpu is short", {});
    return set.decide(acceptance, {}).stops;
  }

  ReplicaSet set;
  Acceptance acceptance;
};

TEST_F(FullNode, LargeReplicasMakeWayOneAtATimeAndAStartIsTriedBetween) {
  run_old(2_cpus);
  const auto first = stops_after_refusal();
  ASSERT_THAT(first, SizeIs(1));
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
  set.note_ended(first[0], "stopped", false, {});
  EXPECT_THAT(set.decide(acceptance, {}).stops, IsEmpty());
  EXPECT_THAT(stops_after_refusal(), SizeIs(1));
}

TEST_F(FullNode, ReplicasWithinTheBookingStay) {
  run_old(250_mcpu);
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
}

TEST_F(FullNode, NoneMakesWayWhilePressureBarsItsSuccessors) {
  run_old(2_cpus);
  const Room room{{{kCpu, 4_cpus}}, {}, {"DiskPressure"}};
  acceptance = accept({{"web", acceptance.kept}}, {{"web", acceptance}}, room, [](const Order&) {
                 return std::nullopt;
               }).at("web");
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
}

}  // namespace
}  // namespace allot
