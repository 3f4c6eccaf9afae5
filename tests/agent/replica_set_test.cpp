#include "agent/hub_client/replica_set.h"

#include <gmock/gmock.h>

namespace allot::agent {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

// Two replicas of an older template run, and none of their four successors finds room.
class FullNode : public testing::Test {
 protected:
  void run_old(Amount cpu) {
    for (const char* name : {"web.1", "web.2"}) {
      set.record_existing(name, {.resources = {{kCpu, cpu}}, .replica_hash = 1});
    }
    desired.requests = {{kCpu, 250_mcpu}, {kMemory, 1_GiB}};
    desired.entry.set_count(4);
    desired.entry.set_replica_hash(2);
    EXPECT_THAT(set.decide(desired, {}).stops, IsEmpty());
  }
  std::vector<std::string> stops_after_refusal() {
    set.record_no_room("no room", short_resources(node, desired.requests), {});
    return set.decide(desired, {}).stops;
  }

  ReplicaSet set;
  DesiredReplicas desired;
  Availability node{{{kCpu, 4_cpus}, {kMemory, 4_GiB}}, {{kCpu, 4_cpus}}};
};

TEST_F(FullNode, LargeOldReplicasStopOneAtATimeAndAStartIsTriedBetween) {
  run_old(2_cpus);
  const auto first = stops_after_refusal();
  ASSERT_THAT(first, SizeIs(1));
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
  set.record_ended(first[0], "stopped", false, {});
  EXPECT_THAT(set.decide(desired, {}).stops, IsEmpty());
  EXPECT_THAT(stops_after_refusal(), SizeIs(1));
}

TEST_F(FullNode, OldReplicasWithinTheAdmittedRequestsStay) {
  run_old(250_mcpu);
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
}

TEST_F(FullNode, NoneStopsWhileOtherWorkloadsHoldTheLackingResource) {
  run_old(2_cpus);
  node.requested[kMemory] = 4_GiB;
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
}

TEST_F(FullNode, NoneStopsWhilePressureRefusesTheNewReplicas) {
  run_old(2_cpus);
  node.pressures = {kDiskPressure};
  EXPECT_THAT(stops_after_refusal(), IsEmpty());
}

}  // namespace
}  // namespace allot::agent
