// The whole agent, among random mixes of workloads. ALLOT_MIXES sets how many.

#include "tests/harness/mixes.h"

#include "lib/text/strings.h"
#include "tests/harness/test_node.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

Amount mebibytes(int count) { return (1_MiB).scaled(count, 1); }

std::string unit_of(const Mix& mix, std::size_t index) {
  return fmt::format("{}-{}.service", mix.jobs[index].kind, index);
}

// Moves every job to its usage at `time`, and returns the sum.
Amount play(TestNode& node, const Mix& mix, Mix::Seconds time) {
  Amount total;
  for (std::size_t index = 0; index < mix.jobs.size(); ++index) {
    if (!node.is_running(unit_of(mix, index))) continue;
    total += node.processes(unit_of(mix, index)).memory = mebibytes(mix.jobs[index].usage_at(time));
  }
  return total;
}

// Time passes in steps that are short enough for growth to look smooth.
Duration next_step(const Mix& mix, Duration time) {
  Duration step = 800ms;
  const auto jumps = [&](const MixedJob& job) {
    return job.usage_at(time + step) - job.usage_at(time) > 4;
  };
  while (step > 25ms && std::ranges::any_of(mix.jobs, jumps)) step /= 2;
  return step;
}

void check_mix(int seed) {
  const int allocatable = std::array{300, 700, 2000}.at(seed % 3);
  const Mix::Seconds span = std::array<Duration, 4>{4s, 4s, 30s, 5min}.at(seed % 4);
  const Mix mix{seed, allocatable, span};
  TestNode node{fmt::format("allocatable: {{memory: {}Mi}}", allocatable)};
  for (std::size_t index = 0; index < mix.jobs.size(); ++index) {
    node.systemd.add_service(unit_of(mix, index), "allot.slice",
                             {{Property::kMemoryLow, {mebibytes(mix.jobs[index].request)}}});
  }
  play(node, mix, 0s);
  node.advance(100ms);

  for (Duration time{}; time < mix.end && node.is_running(unit_of(mix, 0));) {
    const Duration step = next_step(mix, time);
    // The fake kernel raises no memory events, so a question wakes the agent in their place.
    if (play(node, mix, time += step) > mebibytes(allocatable)) {
      node.machine.update();
      node.call("GetStatus");
    }
    node.advance(step);
  }
  node.advance(1s);
  EXPECT_THAT(node.events(),
              testing::ElementsAre("Evicted " + unit_of(mix, 0) + " allocatableMemory.available"))
      << "seed " << seed << ": "
      << node.call("ListEvents")->last_reply<api::EventList>().ShortDebugString();
}

TEST(Mixes, WhenOneLeaksAndTheOthersFitOnlyTheLeakGoes) {
  const char* given = std::getenv("ALLOT_MIXES");
  const int seeds = to_number<int>(given != nullptr ? given : "300").value();
  for (int seed = 0; seed < seeds; ++seed) check_mix(seed);
}

}  // namespace
}  // namespace allot::agent
