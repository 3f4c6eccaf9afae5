#pragma once

#include "cluster/nodes/registry.h"
#include "cluster/rollout/configs.h"

namespace allot::cluster {

// Rolls each change of the NodeConfigs out to the nodes in waves of growing size. A wave passes
// when its nodes have acknowledged the settings and stayed healthy for the soak time. The rollout
// halts if one of them rejects the settings, shows a new problem or falls silent.
//
// A node that is behind on several changes gets them all at once, when each of their rollouts has a
// slot for it. Halted changes are left out.
class Rollouts {
 public:
  explicit Rollouts(Registry& registry) : registry_(registry) {}

  void load(const Records& records, Instant now);

  const Configs& configs() const { return configs_; }
  // Starts one rollout for all of these edits and deletions.
  void change(const std::vector<api::NodeConfig>& edited, const std::vector<std::string>& deleted);
  // Resumes a config's halted rollout with a wave of the first wave's size. Returns whether it was
  // halted.
  bool resume(const std::string& config);
  // Gives a node that has just joined the last good version of each config: the latest one whose
  // rollout succeeded.
  void initialize_node(const std::string& node);
  // Works out again which rollouts a node is behind on. Call it after a node is removed or
  // labelled.
  void refresh_node(const std::string& node);

  // Checks the current waves, starts new ones, and adds what has changed to `writes`.
  void advance(Instant now, Writes& writes);

  // The status of each config, sorted by name.
  std::vector<api::ConfigStatus> statuses() const;

 private:
  using Id = std::uint64_t;
  struct Rollout {
    api::StoredRollout stored;
    // The nodes that were given the change and are being monitored.
    std::set<std::string> reached{};
    // The nodes that still lack the change.
    std::set<std::string> behind{};
    std::optional<Instant> soaking_since{};
    Instant wave_began_at{};
    std::size_t in_wave = 0;
    // How many more nodes the wave that is starting may take.
    std::size_t slots = 0;

    bool is_halted() const { return !stored.halted_by().empty(); }
  };

  void check_wave(Id id, Rollout& rollout, Instant now);
  void pass_wave(Id id, Rollout& rollout);
  void stop_monitoring(Id id, Rollout& rollout);
  void revert_rejected(Id id, const Rollout& rollout);
  bool has_slot(const Member& member) const;
  void start_waves(Instant now);
  void update_node(const Member& member, Instant now);
  bool is_anyone_waiting(const Rollout& rollout) const;
  std::optional<api::NodeConfig> last_good(const api::StoredConfig& config) const;
  void collect_garbage();

  Registry& registry_;
  Configs configs_;
  // The last good version of each config. It is built when a node joins, and dropped on any change.
  std::optional<Configs> last_good_configs_;
  std::map<Id, Rollout> rollouts_;
  std::map<std::string, std::set<Id>> behind_;  // by node
  std::set<std::string> changed_configs_;
  std::set<Id> changed_rollouts_;
  bool may_have_garbage_ = true;
};

}  // namespace allot::cluster
