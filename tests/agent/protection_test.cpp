#include "agent/workloads/protection.h"

#include "agent/enforcement/system_protection.h"
#include "tests/harness/folder.h"

namespace allot::agent {
namespace {

using testing::ElementsAre;

CgroupNode unit(Amount own, Amount cache, Amount min = {}) {
  Workload workload{.usage = {{kMemory, own}}};
  if (!min.is_zero()) workload.declared.resources[kMemory] = min;
  return {min, min, {.charged = own + cache, .cache = cache}, false, workload};
}

CgroupNode slice(Amount min, const std::vector<CgroupNode>& children, Amount left_cache = {}) {
  CgroupNode node{min, min, {.charged = left_cache, .cache = left_cache}};
  for (const CgroupNode& child : children) {
    node.use.charged += child.use.charged;
    node.use.cache += child.use.cache;
  }
  node.children = children;
  return node;
}

Amount pinned_in(const CgroupNode& child, bool shares_protection = true) {
  CgroupNode top = slice({}, {child});
  return count_pinned_cache(top, shares_protection);
}

std::vector<Amount> requests_in(const CgroupNode& child) {
  std::vector<Amount> requests;
  for (const Workload& one : workloads_with_requests(slice({}, {child}), true))
    requests.push_back(amount_of(one.declared.resources, kMemory));
  return requests;
}

TEST(Protection, PinsCacheByTheKernelsRules) {
  EXPECT_EQ(pinned_in(unit(10_MiB, 200_MiB, 160_MiB)), 150_MiB);
  EXPECT_EQ(pinned_in(slice(160_MiB, {unit(10_MiB, 200_MiB)})), 150_MiB);
  EXPECT_EQ(pinned_in(slice(160_MiB, {unit(10_MiB, 200_MiB)}), false), Amount{});
  EXPECT_EQ(pinned_in(slice({}, {unit(10_MiB, 200_MiB, 160_MiB)})), Amount{});
  EXPECT_EQ(pinned_in(slice(160_MiB, {slice({}, {unit(10_MiB, 200_MiB)})})), 150_MiB);
  // A sibling's own memory uses up shared protection, but not what a unit has claimed.
  EXPECT_EQ(pinned_in(slice(160_MiB, {unit({}, 150_MiB), unit(100_MiB, {})})), 60_MiB);
  EXPECT_EQ(pinned_in(slice(160_MiB, {unit({}, 150_MiB, 150_MiB), unit(100_MiB, {})})), 150_MiB);
  // Claims beyond the slice's are scaled down.
  EXPECT_EQ(pinned_in(slice(100_MiB, {unit({}, 100_MiB, 100_MiB), unit(100_MiB, {}, 100_MiB)})),
            50_MiB);
  // The cache of a unit that has ended stays pinned.
  EXPECT_EQ(pinned_in(slice(160_MiB, {}, 200_MiB)), 160_MiB);
}

TEST(Protection, ASlicesUnclaimedProtectionIsSharedOutAndAUsersIsCapped) {
  EXPECT_THAT(requests_in(slice(500_MiB, {unit(300_MiB, {}), unit(200_MiB, {}, 100_MiB)})),
              ElementsAre(299_MiB, 201_MiB));
  CgroupNode manager = slice(100_MiB, {unit({}, {}, 300_MiB), unit({}, {}, 25_MiB)});
  manager.is_user_manager = true;
  EXPECT_THAT(requests_in(manager), ElementsAre(80_MiB, 20_MiB));
}

TEST(SystemProtection, FollowsTheExampleInItsHeaderAndIgnoresNoise) {
  const auto fit = [](const SystemMemory& memory, const Limits& in_force) {
    Limits limits{{Property::kMemoryLow, {300_MiB}}};
    fit_system_protection(memory, 100_MiB, in_force, limits);
    return limits;
  };
  const Limits first = fit({170_MiB, 40_MiB}, {});
  EXPECT_EQ(first, (Limits{{Property::kMemoryMin, {65_MiB}}, {Property::kMemoryLow, {170_MiB}}}));
  EXPECT_EQ(fit({185_MiB, 50_MiB}, first), first);
  EXPECT_EQ(fit({900_MiB, 700_MiB}, first).at(Property::kMemoryMin).amount, 300_MiB);
}

}  // namespace
}  // namespace allot::agent
