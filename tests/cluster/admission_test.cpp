#include "api/values.h"
#include "cluster/scheduler/planner.h"
#include "tests/harness/seeded.h"

namespace allot::cluster {
namespace {

// Small figures, so that a request often equals what is free.
Resources random_resources(Dice& dice, int most) {
  Resources resources;
  for (const char* name : {kCpu, kMemory, kPid, "example.com/gpu"}) {
    if (dice.below(4) > 0) resources[name] = Amount{dice.below(most + 1)};
  }
  return resources;
}

TEST(Admission, TheHubPlacesAReplicaExactlyWhenTheNodeWouldAdmitIt) {
  std::map<bool, int> outcomes;
  for_each_seed(5000, [&](Dice& dice) {
    Availability node{random_resources(dice, 8), random_resources(dice, 2)};
    if (dice.flip()) node.allocatable[kPods] = Amount{dice.below(4)};
    node.requested[kPods] = Amount{dice.below(3)};
    for (const ConditionType pressure : {kMemoryPressure, kDiskPressure, kPidPressure}) {
      if (dice.below(8) == 0) node.pressures.insert(pressure);
    }
    const Resources requests = random_resources(dice, 2);

    Planner planner;
    planner.set_node("node", {.allocatable = node.allocatable,
                              .local = node.requested,
                              .online = true,
                              .pressures = node.pressures});
    api::WorkloadSpec spec;
    spec.set_name("web");
    spec.set_replicas(1);
    *spec.mutable_requests() = api::to_quantities(requests);
    planner.set_workload(spec);
    planner.plan({});

    const auto refusal = admission_refusal(node, requests);
    EXPECT_EQ(planner.model().workloads.at("web").placed, refusal ? 0 : 1) << refusal.value_or("");
    ++outcomes[refusal.has_value()];
  });
  EXPECT_GT(outcomes[true], 500);
  EXPECT_GT(outcomes[false], 500);
}

}  // namespace
}  // namespace allot::cluster
