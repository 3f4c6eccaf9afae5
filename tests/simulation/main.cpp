// Runs a hub's and its nodes' logic through seeded faults and edits, and checks invariants.
// Usage: simulation FIRST-SEED COUNT. With a count of 1 it prints every event.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/eviction/eviction_policy.h"
#include "api/json.h"
#include "lib/command_line/program.h"
#include "lib/log/log.h"
#include "tests/harness/random_documents.h"
#include "tests/simulation/invariants.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;
using Write = FakeFleet::Write;

constexpr Duration kTick = 5s;
constexpr int kFaultyTicks = 100;
// More than twice the longest backoff of a node or a replica.
constexpr int kTicksToConverge = 150;
constexpr int kConvergedTicks = 70;

class Simulation {
 public:
  Simulation(int seed, bool verbose) : dice_(seed), verbose_(verbose) {}

  void run() {
    for (int next = 2 + dice_.below(4); next >= 0; --next) {
      const Amount cpu = any_cpu();
      fleet_.join(fmt::format("n{}", next), cpu, any_zone());
      print_event(fmt::format("n{} joins with {}m", next, cpu.count()));
    }
    set_quota();
    fleet_.tick(kTick);
    fleet_.on_step = [&](const Decisions& step) {
      print_bundles(step);
      invariants_.check_step(step);
    };
    for (int tick = 0; tick < kFaultyTicks; ++tick) {
      while (dice_.below(5) < 2) dice_.flip() ? edit() : inject_node_fault();
      tick_with_faults();
    }
    check_convergence();
  }

 private:
  void print_event(std::string_view event) const {
    if (verbose_) fmt::print("{}s {}\n", fleet_.now.steady.time_since_epoch() / 1s, event);
  }
  void print_bundles(const Decisions& step) const {
    if (!verbose_) return;
    for (const auto& [node, bundle] : step.bundles) {
      std::string entries;
      for (const auto& one : bundle.entries()) {
        entries += fmt::format(" {}/{}: {} of {};", one.replica().workload(), one.generation(),
                               one.count(), one.replica().requests().at(kCpu));
      }
      print_event(fmt::format("  to {}:{}", node, entries));
    }
  }

  void print_bindings() {
    if (!verbose_) return;
    const Model& model = fleet_.hub->planner.model();
    for (const auto& [name, id] : model.node_ids()) {
      std::map<std::string, int> services;
      for (const auto& [unit, one] : fleet_.node(name).services()) {
        ++services[fmt::format("{} of {}m", one.workload, one.cpu().count())];
      }
      print_event(
          fmt::format("{} offers {}m, and runs {}", name, model.node(id).offer(kCpu), services));
      for (const Placement* placement : model.node(id).placements) {
        print_event("  " +
                    api::to_sparse_json(stored_form(*placement, placement->bindings.at(id))));
      }
    }
  }

  Amount any_cpu() { return (1_cpus).scaled(2 + dice_.below(12), 1); }
  api::Labels any_zone() { return {{"zone", fmt::format("z{}", dice_.below(3))}}; }
  std::string any_node() { return fmt::format("n{}", dice_.below(fleet_.links.size())); }

  void apply(const std::string& documents) {
    print_event(documents);
    fleet_.apply(documents);
    invariants_.note_edits();
  }
  void set_quota() {
    const char* unit = dice_.flip() ? "" : "0%";
    apply(fmt::format("{{kind: Tenant, name: t, hard: {{cpu: {}{}}}}}", 1 + dice_.below(9), unit));
  }

  void edit_workload() {
    const int number = dice_.below(4);
    auto& [replica, distribution] = drafts_[number];
    if (replica.empty() || dice_.flip()) replica = any_template(dice_);
    if (distribution.empty() || dice_.below(4) == 0) distribution = any_distribution(dice_);
    apply(workload_text(
        fmt::format("w{}", number), dice_.below(12),
        fmt::format("{}distribution: {}{}{}", replica, distribution,
                    number < 2 ? "\ntenant: t" : "", number == 1 ? "" : "\ncommand: [/bin/web]")));
  }

  void edit_config() {
    const std::string name = dice_.flip() ? "reserved" : "systemReserved";
    if (fleet_.hub->rollouts.configs().find(name) != nullptr && dice_.below(3) == 0) {
      print_event("deleting the config " + name);
      return fleet_.hub->rollouts.change({}, {name});
    }
    const char* selector = dice_.flip() ? "" : "zone: z1";
    apply(fmt::format(
        "{{kind: NodeConfig, name: {0}, nodeSelector: {{{1}}}, settings: {{{0}: {{cpu: {2}}}}}}}",
        name, selector, dice_.below(4)));
  }

  void edit() {
    constexpr auto kActions = std::to_array({"cordon", "drain", "uncordon", "uncordon", "label"});
    const int kind = dice_.below(10);
    if (kind < 5) return edit_workload();
    if (kind == 5) return set_quota();
    if (kind == 6) return edit_config();
    if (kind == 7) {
      print_event("rebalancing " +
                  api::to_sparse_json(fleet_.hub->rebalance("", Run::kForReal, fleet_.now)));
      return invariants_.check_plan();
    }
    const std::string node = any_node();
    const char* action = kActions.at(dice_.below(kActions.size()));
    const api::Labels zone = any_zone();
    print_event(fmt::format("{} {} {}", action, node, zone.at("zone")));
    fleet_.edit_node(action, node, zone);
  }

  void inject_node_fault() {
    const std::string name = any_node();
    FakeFleet::Link& link = fleet_.links.at(name);
    const auto say = [&](std::string_view what) { print_event(fmt::format("{} {}", name, what)); };
    switch (dice_.below(8)) {
      case 0:
        link.is_cut = !link.is_cut;
        return say(link.is_cut ? "is cut off" : "is back");
      case 1:
        link.is_slow = true;
        return say("is slow");
      case 2:
        link.is_open = false;
        fleet_.hub->registry.disconnect(name, fleet_.now);
        return say("loses its stream");
      case 3:
        link.down.push_back(link.node.bundles().at(dice_.below(link.node.bundles().size())));
        return say("hears an old bundle again");
      case 4:
        link.node.crash();
        return say("crashes");
      case 5:
        link.node.resize(any_cpu());
        return say(fmt::format("now has {}m", link.node.cpu().count()));
      case 6: {
        const int cpus = dice_.below(4);
        link.node.run_locally((1_cpus).scaled(cpus, 1));
        return say(fmt::format("runs {} cpus of its own", cpus));
      }
      default:
        return say("runs short of memory, and evicts " + run_short_of_memory(link.node));
    }
  }

  std::string run_short_of_memory(agent::SimulatedNode& node) {
    std::vector<agent::Workload> workloads;
    Amount used;
    for (const auto& [name, service] : node.services()) {
      const Amount usage = (128_MiB).scaled(4 + dice_.below(7), 1);
      used += usage;
      workloads.push_back({.id = workloads.size() + 1,
                           .name = name,
                           .declared = {{{kMemory, 1_GiB}}, service.declared.priority},
                           .usage = {{kMemory, usage}}});
    }
    agent::EvictionRules rules;
    rules.eviction_limit = used - (64_MiB).scaled(1 + dice_.below(6), 1);
    agent::EvictionPolicy policy;
    policy.set_rules(rules);
    policy.observe({.slice = cgroups::MemoryUse{used, used, {}}}, workloads, fleet_.now.steady);
    const auto victim = policy.thresholds_met().empty()
                            ? std::nullopt
                            : policy.decide(policy.thresholds_met()[0]).victim;
    if (!victim) return "nobody";
    const auto is_over = [](const agent::Workload& one) { return one.usage.at(kMemory) > 1_GiB; };
    if (!is_over(*victim->workload) && std::ranges::any_of(workloads, is_over)) {
      throw failure("{} is evicted within its request", victim->workload->name);
    }
    node.evict(victim->workload->name);
    return victim->workload->name;
  }

  void tick_with_faults() {
    const int fault = dice_.below(60);
    if (fault == 0) {
      const int minutes = dice_.below(240) - 120;
      fleet_.now.wall += 1min * minutes;
      print_event(fmt::format("the clock jumps by {} minutes", minutes));
    }
    const Write write = fault == 1   ? Write::kLost
                        : fault == 2 ? Write::kStoredUnsent
                                     : Write::kStored;
    if (fault == 3) print_event("the hub stalls for 3 minutes");
    fleet_.tick(fault == 3 ? 3min : kTick, write);
    if (write != Write::kStored) {
      print_event(write == Write::kLost ? "the hub dies before its write"
                                        : "the hub dies after its write");
      invariants_.check_restart();
    }
    for (auto& [name, link] : fleet_.links) link.is_slow = link.is_slow && dice_.below(4) > 0;
  }

  void check_convergence() {
    print_event("the faults stop");
    for (auto& [name, link] : fleet_.links) link.is_cut = link.is_slow = false;
    for (int tick = 0; tick < kTicksToConverge; ++tick) fleet_.tick(kTick);
    print_bindings();
    invariants_.check_converged();
    fleet_.on_step = [&](const Decisions& step) {
      print_bundles(step);
      if (!step.bundles.empty()) throw failure("bundles are still sent");
    };
    for (int tick = 0; tick < kConvergedTicks; ++tick) fleet_.tick(kTick);
    print_event("the hub restarts, and hears nobody at first");
    fleet_.restart_hub();
    fleet_.on_step = [&](const Decisions& step) {
      print_bundles(step);
      for (const auto& [name, bundle] : step.bundles) {
        if (bundle.hash() != fleet_.node(name).bundles().back().hash()) {
          throw failure("a restart has changed the bundle of {}", name);
        }
      }
    };
    for (const bool is_slow : {true, false}) {
      for (auto& [name, link] : fleet_.links) link.is_slow = is_slow;
      fleet_.tick(kTick);
    }
  }

  Dice dice_;
  bool verbose_;
  FakeFleet fleet_;
  Invariants invariants_{fleet_};
  std::map<int, std::pair<std::string, std::string>> drafts_;  // template and distribution
};

int run(const std::vector<std::string>& words) {
  if (words.size() != 2) throw bad_input("give the first seed and a count");
  configure_logging({{"simulation", "", "", {log_level_flag()}}, {"--log-level=warning"}}, 1);
  const int first = std::stoi(words[0]);
  const int count = std::stoi(words[1]);
  int failed = 0;
  for (int seed = first; seed < first + count; ++seed) {
    try {
      Simulation{seed, count == 1}.run();
    } catch (const std::exception& error) {
      ++failed;
      fmt::print("seed {}: {}\n", seed, error.what());
    }
  }
  fmt::print("{} of {} seeds failed\n", failed, count);
  return failed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace allot::cluster

int main(int count, char** words) {
  return allot::run_program("simulation", count, words, allot::cluster::run);
}
