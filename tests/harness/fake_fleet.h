#pragma once

#include <deque>
#include <functional>

#include "cluster/fleet/edits.h"
#include "tests/harness/simulated_node.h"

namespace allot::cluster {

using Counts = std::map<std::string, Count>;

// A real Fleet and some simulated nodes, on a fake clock, store and network.
class FakeFleet {
 public:
  // A node, and its stream to the hub.
  struct Link {
    explicit Link(Amount cpu) : node(cpu) {}

    agent::SimulatedNode node;
    bool is_cut = false;   // nothing passes, and the hub is not told
    bool is_slow = false;  // messages wait
    bool is_open = false;
    std::deque<api::Bundle> down{};
    std::deque<std::pair<api::NodeReport, bool>> up{};  // and whether it is a stream's first
  };
  // What becomes of a step's write: it succeeds, the hub dies before it, or the hub dies after it
  // but before sending any bundle.
  enum class Write { kStored, kLost, kStoredUnsent };

  FakeFleet() { restart_hub(); }

  agent::SimulatedNode& join(const std::string& name, Amount cpu, const api::Labels& labels = {});
  // These take effect with the next tick.
  void apply(const std::string& documents);
  void edit_node(const std::string& action, const std::string& name,
                 const api::Labels& labels = {});

  // Advances the clock, lets the nodes exchange messages with the hub, and runs one step. The hub
  // restarts unless `write` is kStored.
  void tick(Duration length, Write write = Write::kStored);
  void advance(Duration time);
  // Long enough for any start, move or roll of a few replicas.
  void converge() { advance(std::chrono::seconds{60}); }
  void restart_hub();

  agent::SimulatedNode& node(const std::string& name) { return links.at(name).node; }
  api::WorkloadStatus status(const std::string& workload) const;
  Counts decisions(const std::string& workload) const;
  // The number of ready replicas according to the nodes themselves, not the hub.
  Count serving(const std::string& workload) const;

  Moment now{Instant{std::chrono::hours{1}}, from_seconds(1'800'000'000)};
  Records store;
  std::optional<Fleet> hub;
  std::map<std::string, Link> links;
  // Runs after each step that was stored and whose bundles were sent.
  std::function<void(const Decisions&)> on_step = [](const Decisions&) {};

 private:
  void exchange(const std::string& name, Link& link);
};

std::vector<Document> documents_of(const std::string& text);

}  // namespace allot::cluster
