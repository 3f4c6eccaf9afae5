#include <gmock/gmock.h>

#include "tests/harness/fake_fleet.h"
#include "tests/harness/random_documents.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;

std::string config(const std::string& name, const std::string& key, int cpus,
                   const std::string& rest = "") {
  return fmt::format("{{kind: NodeConfig, name: {}, settings: {{{}: {{cpu: {}}}}}, {}}}", name, key,
                     cpus, rest);
}

// Three nodes of 8 cpus.
class Rollout : public testing::Test, protected FakeFleet {
 protected:
  Rollout() {
    for (const char* name : {"a", "b", "c"}) join(name, 8_cpus);
  }
  void change(const std::string& documents) {
    apply(documents);
    converge();
  }
  std::vector<int> cpus() const {
    std::vector<int> all;
    for (const auto& [name, link] : links) all.push_back(link.node.cpu().count() / 1000);
    return all;
  }
  std::vector<std::string> states() const {
    std::vector<std::string> all;
    for (const api::ConfigStatus& one : hub->rollouts.statuses()) all.push_back(one.state());
    return all;
  }
};

TEST_F(Rollout, GoesInGrowingWavesThatSoakAndOutlastsARestart) {
  for (int next = 3; next < 30; ++next) join(fmt::format("n{}", next), 8_cpus);
  std::map<std::ptrdiff_t, int> seconds_with;
  on_step = [&](const Decisions&) { ++seconds_with[std::ranges::count(cpus(), 7)]; };
  apply(config("all", "reserved", 1));
  advance(7s);
  restart_hub();
  converge();
  const auto soaked = [](int nodes) { return testing::Pair(nodes, testing::Ge(3)); };
  EXPECT_THAT(seconds_with,
              ElementsAre(testing::Key(0), soaked(1), soaked(5), soaked(21), soaked(30)));
}

TEST_F(Rollout, ANodeThatJoinsDuringAHaltGetsTheLastGoodSettingsBeforeAnyReplica) {
  change(config("base", "reserved", 4));
  change(config("base", "reserved", 40));
  change(workload_text("web", 30, "requests: {cpu: 1}"));
  restart_hub();
  join("d", 8_cpus);
  converge();
  EXPECT_THAT(cpus(), Each(4));
  for (const api::Bundle& bundle : node("d").bundles()) {
    for (const auto& entry : bundle.entries()) EXPECT_EQ(entry.count(), 4);
  }
  change(config("base", "reserved", 4));
  EXPECT_THAT(states(), ElementsAre("Complete"));
}

TEST_F(Rollout, AConfigThatNoNodeHasTriedIsNotTheLastGoodOne) {
  change(config("base", "reserved", 4));
  for (auto& [name, link] : links) link.is_cut = true;
  restart_hub();
  change(config("base", "reserved", 40));
  for (auto& [name, link] : links) link.is_cut = false;
  converge();
  join("d", 8_cpus);
  converge();
  EXPECT_THAT(cpus(), Each(4));
}

TEST_F(Rollout, ANodesRecordGrowsNoFasterThanItsConfigs) {
  const auto size_after_edits = [&](int configs) {
    for (const int cpus : {1, 2}) {
      links.at("a").is_cut = cpus == 2;
      converge();
      for (int next = 0; next < configs; ++next)
        change(config(fmt::format("c{}", next), "reserved", cpus));
    }
    links.at("a").is_cut = false;
    tick(1s);
    return store.at("node/a").size();
  };
  const std::size_t few = size_after_edits(4);
  EXPECT_LT(size_after_edits(16), 5 * few);
}

TEST_F(Rollout, ARemovalEndsThoughTheNodesThatItAwaitedHaveGone) {
  change(config("all", "reserved", 1));
  hub->rollouts.change({}, {"all"});
  const auto has_passed = [&] {
    const auto& monitors = hub->registry.at("a").record.monitors();
    return !monitors.empty() && monitors.begin()->second.passed();
  };
  for (int second = 0; second < 10 && !has_passed(); ++second) tick(1s);
  ASSERT_TRUE(has_passed());
  for (const char* name : {"b", "c"}) {
    hub->registry.remove(name);
    hub->rollouts.refresh_node(name);
    links.erase(name);
  }
  converge();
  EXPECT_THAT(states(), ElementsAre());
}

TEST_F(Rollout, AHaltedConfigHoldsNoOtherBack) {
  change(config("bad", "reserved", 40));
  change(config("good", "systemReserved", 1));
  EXPECT_THAT(states(), ElementsAre("Halted", "Complete"));
  EXPECT_THAT(cpus(), Each(7));
}

TEST_F(Rollout, ARefusedConfigIsTriedAgainOnlyWhenResumed) {
  node("a").resize(2_cpus);
  change(config("all", "reserved", 3));
  node("a").resize(8_cpus);
  change(workload_text("web", 3, ""));
  EXPECT_THAT(cpus(), Each(8));
  hub->rollouts.resume("all");
  converge();
  EXPECT_THAT(cpus(), Each(5));
}

TEST_F(Rollout, NodesThatAreSelectedLaterAreMonitoredToo) {
  for (int next = 3; next < 12; ++next) join(fmt::format("n{}", next), 8_cpus);
  change(workload_text("web", 66, "requests: {cpu: 1}"));
  join("idle", 8_cpus, {{"size", "small"}});
  change(config("small", "reserved", 6, "nodeSelector: {size: small}"));
  for (const auto& [name, link] : links) edit_node("label", name, {{"size", "small"}});
  converge();
  EXPECT_THAT(states(), ElementsAre("Halted"));
  EXPECT_EQ(std::ranges::count(cpus(), 2), 5);
}

TEST_F(Rollout, HaltsAtANodeThatReportsButNeverAcknowledges) {
  on_step = [&](const Decisions&) { links.at("a").down.clear(); };
  apply(config("all", "reserved", 1));
  advance(2min);
  EXPECT_EQ(hub->rollouts.statuses().at(0).message(), "a does not acknowledge it");
}

}  // namespace
}  // namespace allot::cluster
