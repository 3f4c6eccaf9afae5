#include "tests/harness/fake_fleet.h"
#include "tests/harness/random_documents.h"
#include "tests/harness/seeded.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

// Three nodes with room for any edit, each of which is asked for the full count.
class Replicated : public FakeFleet {
 public:
  explicit Replicated(bool runs) : runs_(runs) {
    for (const char* name : {"a", "b", "c"}) join(name, 8_cpus);
    on_step = [this](const Decisions& step) {
      for (const auto& [name, bundle] : step.bundles) expect_one_edit(bundle);
    };
  }

  void edit(Count replicas, int millicpus) {
    const std::string size = fmt::format("{}m", millicpus);
    apply(workload_text("web", replicas,
                        fmt::format("requests: {{cpu: {}}}\ndistribution: {{policy: replicate}}{}",
                                    size, runs_ ? "\ncommand: [/bin/web]" : "")));
    edits_[hub->planner.model().workloads.at("web").spec.generation()] = {replicas, size};
  }

 private:
  using Edit = std::pair<Count, std::string>;

  void expect_one_edit(const api::Bundle& bundle) const {
    for (const api::Bundle::Entry& entry : bundle.entries()) {
      EXPECT_EQ(Edit(entry.count(), entry.replica().requests().at(kCpu)),
                edits_.at(entry.generation()));
    }
  }

  bool runs_;
  std::map<std::uint64_t, Edit> edits_;  // by generation
};

TEST(Bundles, ARevertedEditLeavesASilentNodeUnchanged) {
  for (const bool runs : {false, true}) {
    Replicated fleet{runs};
    fleet.edit(22, 22);
    fleet.converge();
    const std::uint64_t serial = fleet.node("c").bundles().back().serial();
    fleet.links.at("c").is_cut = true;
    fleet.restart_hub();
    for (const int size : {21, 22}) {
      fleet.edit(size, size);
      fleet.advance(5s);
    }
    EXPECT_EQ(fleet.status("web").pending(), 0);
    EXPECT_EQ(fleet.hub->registry.at("c").record.serial(), serial);
  }
}

TEST(Bundles, CountAndSizeComeFromOneEditThroughSilencesAndRestarts) {
  for_each_seed(300, [](Dice& dice) {
    Replicated fleet{dice.flip()};
    for (int tick = 0; tick < 60; ++tick) {
      const Count replicas = 1 + dice.below(6);
      if (dice.flip()) fleet.edit(replicas, 1 + dice.below(3));
      for (auto& [name, link] : fleet.links) {
        link.is_cut ^= dice.below(8) == 0;
        link.is_slow = dice.below(4) == 0;
      }
      fleet.tick(1s,
                 dice.below(12) == 0 ? FakeFleet::Write::kStoredUnsent : FakeFleet::Write::kStored);
    }
  });
}

}  // namespace
}  // namespace allot::cluster
