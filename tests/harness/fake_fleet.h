#pragma once

#include <deque>
#include <functional>

#include "cluster/fleet/edits.h"
#include "tests/harness/simulated_node.h"

namespace allot::cluster {

using Counts = std::map<std::string, Count>;

// A hub's own decisions and some fake nodes, on a fake clock, store and network.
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
  enum class Write { kStored, kLost, kStoredUnheard };

  FakeFleet() { restart_hub(); }

  agent::SimulatedNode& join(const std::string& name, Amount cpu, const api::Labels& labels = {});
  // These take effect with the next tick.
  void apply(const std::string& documents);
  void edit_node(const std::string& action, const std::string& name,
                 const api::Labels& labels = {});

  // The nodes have their turn, then the hub. Unless the write is stored and heard of, it restarts.
  void tick(Duration length, Write write = Write::kStored);
  void advance(Duration time);
  // Long enough for any start, move or roll of a few replicas.
  void settle() { advance(std::chrono::seconds{60}); }
  void restart_hub();

  agent::SimulatedNode& node(const std::string& name) { return links.at(name).node; }
  api::WorkloadStatus status(const std::string& workload) const;
  Counts decisions(const std::string& workload) const;
  // As the nodes themselves have it.
  Count serving(const std::string& workload) const;

  Moment now{Instant{std::chrono::hours{1}}, from_seconds(1'800'000'000)};
  Records store;
  std::optional<Fleet> hub;
  std::map<std::string, Link> links;
  // Runs after each step that was stored and heard of.
  std::function<void(const Decisions&)> on_step = [](const Decisions&) {};

 private:
  void exchange(const std::string& name, Link& link);
};

std::vector<Document> documents_of(const std::string& text);

}  // namespace allot::cluster
