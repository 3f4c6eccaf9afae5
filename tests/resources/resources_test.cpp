#include "resources/breakdown.h"
#include "resources/presets.h"
#include "tests/harness/folder.h"
#include "tests/harness/seeded.h"

namespace allot {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

SourcedResources given(std::string_view text) {
  SourcedResources resources;
  for (const auto& [name, amount] : parse_resources(text)) resources[name] = {amount, "test"};
  return resources;
}

Policy with_preset(const std::string& name) {
  Policy policy;
  policy.preset = {name, "test"};
  return policy;
}

std::string allocatable(const Policy& policy, std::string_view capacity) {
  return format_resources(divide_capacity(policy, {given(capacity)}).allocatable());
}

TEST(Amounts, NeverWrap) {
  EXPECT_EQ(1_MiB - 1_GiB, Amount{});
  EXPECT_EQ(Amount::unlimited() + 1_GiB, Amount::unlimited());
  EXPECT_EQ(Amount::unlimited() - 1_GiB, Amount::unlimited());
  EXPECT_EQ((1024_GiB).scaled(1LL << 40, 1), Amount::unlimited());
}

TEST(Quantities, RoundUpAndRefuseLikelyMistakes) {
  EXPECT_EQ(parse_amount(kMemory, "1.1Gi"), Amount{1181116007});
  EXPECT_EQ(parse_amount(kCpu, "0.0001"), 1_mcpu);
  EXPECT_EQ(parse_amount(kMemory, "12e3"), Amount{12000});
  for (const auto& [text, remedy] :
       std::map<std::string, std::string>{{"memory=500m", "500Mi"},
                                          {"memory=2GB", "2G or 2Gi"},
                                          {"memory=-1", "negative"},
                                          {"memory=9Ei", "out of range"},
                                          {"memroy=1", "\"memory\""},
                                          {"pid=1.5", "whole number"},
                                          {"cpu=1,cpu=2", "twice"}}) {
    EXPECT_THAT(refusal_of([&typed = text] { parse_resources(typed); }), HasSubstr(remedy));
  }
}

TEST(Quantities, WhatIsPrintedReadsBackExactly) {
  for_each_seed(2000, [](Dice& dice) {
    const Amount amount = dice.up_to(1024_GiB).rounded_down_to(dice.flip() ? 1_KiB : Amount{1});
    for (const char* name : {kCpu, kMemory, kPid}) {
      EXPECT_EQ(parse_amount(name, format_amount(name, amount)), amount);
    }
  });
}

TEST(Breakdown, APercentageIsAFloat32AsInKubelet) {
  EXPECT_EQ(Threshold::parse(kMemoryAvailable, "5%").of(10_GiB), Amount{536870920});
  EXPECT_TRUE(Threshold::parse(kMemoryAvailable, "100%").is_off());
  EXPECT_TRUE(Threshold::parse(kMemoryAvailable, "0%").is_off());
}

TEST(Breakdown, SubtractsReservationsHugepagesAndTheThreshold) {
  Policy policy = with_preset("none");
  policy.system_reserved = given("cpu=500m,memory=1Gi");
  policy.reserved = given("cpu=1,memory=1Gi");
  EXPECT_EQ(allocatable(policy, "cpu=4,memory=16Gi,hugepages-2Mi=8Gi"),
            "cpu=2500m,hugepages-2Mi=8Gi,memory=6044Mi");
}

TEST(Breakdown, APresetFillsOnlyWhatIsNotSet) {
  Policy policy;
  policy.reserved = given("memory=1Gi");
  EXPECT_EQ(allocatable(policy, "cpu=10,memory=4Gi,pid=5000"), "cpu=9800m,memory=2972Mi,pid=4000");
}

TEST(Breakdown, ExplicitAllocatableIsReportedAsGivenWithItsLimitAbove) {
  Policy policy;
  policy.allocatable = given("memory=50Gi,example.com/gpu=2");
  EXPECT_EQ(allocatable(policy, "memory=64Gi"), "example.com/gpu=2,memory=50Gi");
  EXPECT_EQ(divide_capacity(policy, {given("memory=64Gi")}).shares[kMemory].limit, 51_GiB);
  EXPECT_EQ(divide_capacity(policy, {given("memory=50.5Gi")}).shares[kMemory].limit,
            50_GiB + 512_MiB);

  const Breakdown fallen = divide_capacity(policy, {given("memory=32Gi")});
  EXPECT_EQ(fallen.allocatable()[kMemory], 32_GiB);
  EXPECT_THAT(fallen.excess_settings.at(0).message, HasSubstr("exceeds the capacity"));
}

TEST(Breakdown, KernelUseIsSubtractedOnlyOnRequest) {
  Policy policy = with_preset("none");
  const Capacity capacity{.resources = given("memory=1124Mi"), .kernel_memory = 64_MiB};
  EXPECT_EQ(divide_capacity(policy, capacity).allocatable()[kMemory], 1_GiB);
  policy.subtract_kernel_usage = true;
  EXPECT_EQ(divide_capacity(policy, capacity).allocatable()[kMemory], 960_MiB);
}

TEST(Breakdown, AllocatableIsWithinTheLimitAndTheLimitWithinCapacityAndCap) {
  for_each_seed(3000, [](Dice& dice) {
    Policy policy;
    Capacity capacity{{{kMemory, {dice.up_to(512_GiB), "test"}}}};
    for (SourcedResources* set :
         {&policy.system_reserved, &policy.reserved, &policy.allocatable, &capacity.caps}) {
      if (dice.flip()) (*set)[kMemory] = {dice.up_to(256_GiB), "test"};
    }
    const Share share = divide_capacity(policy, capacity).shares[kMemory];
    EXPECT_LE(share.allocatable.value, share.limit);
    EXPECT_LE(share.limit, share.capacity.value);
    EXPECT_LE(share.limit, amount_of(amounts_of(capacity.caps), kMemory, Amount::unlimited()));
  });
}

TEST(Presets, AReservationNeverFallsAsTheMachineGrows) {
  for_each_seed(2000, [](Dice& dice) {
    const Resources small{{kCpu, dice.up_to(256_cpus)},
                          {kMemory, dice.up_to(300_GiB)},
                          {kStorage, dice.up_to(900_GiB)}};
    Resources large = small;
    add_to(
        large,
        {{kCpu, dice.up_to(2_cpus)}, {kMemory, dice.up_to(2_GiB)}, {kStorage, dice.up_to(9_GiB)}});
    for (const char* name : {"general", "gke", "eks", "aks", "openshift"}) {
      const auto total = [&](const Resources& capacity) {
        PresetDefaults proposal = find_preset(name).defaults_for({capacity});
        add_to(proposal.reserved, proposal.system_reserved);
        return proposal.reserved;
      };
      for (const auto& [resource, amount] : total(small))
        EXPECT_GE(total(large)[resource], amount) << name;
    }
  });
}

TEST(Presets, TheDefaultLeavesAllocatableInATinyContainer) {
  const Breakdown breakdown = divide_capacity({}, {given("cpu=50m,memory=256Mi,pid=100")});
  EXPECT_THAT(breakdown.excess_settings, IsEmpty());
  EXPECT_EQ(format_resources(breakdown.allocatable()), "cpu=25m,memory=92Mi,pid=50");
}

}  // namespace
}  // namespace allot
