#pragma once

#include "cluster/nodes/registry.h"
#include "cluster/rollout/configs.h"

namespace allot::cluster {

// Brings each change of the NodeConfigs to the nodes in waves. A node gets all that it lacks at
// once, when the rollout of every change among that has a place for it or is halted.
class Rollouts {
 public:
  explicit Rollouts(Registry& registry) : registry_(registry) {}

  void load(const Records& records, Instant now);

  const Configs& configs() const { return configs_; }
  // One change, and so one rollout.
  void change(const std::vector<api::NodeConfig>& edited, const std::vector<std::string>& deleted);
  // Starts a config's halted rollout again from a canary. Returns whether it was halted.
  bool resume(const std::string& config);
  // A node that has just joined starts with the last good version of each config.
  void welcome(const std::string& node);
  // After the node has gone or been labelled.
  void reconsider(const std::string& node);

  void advance(Instant now, Writes& writes);

  // By name.
  std::vector<api::ConfigStatus> statuses() const;

 private:
  using Id = std::uint64_t;
  struct Rollout {
    api::StoredRollout stored;
    std::set<std::string> reached{};  // the nodes that have a Watch for it
    std::set<std::string> behind{};
    std::optional<Instant> soaking_since{};
    Instant wave_began_at{};
    std::size_t in_wave = 0;
    std::size_t places = 0;  // in the wave that may begin

    bool is_halted() const { return !stored.halted_by().empty(); }
  };

  void judge(Id id, Rollout& rollout, Instant now);
  void pass_wave(Id id, Rollout& rollout);
  void stop_watching(Id id, Rollout& rollout);
  void take_back(Id id, const Rollout& rollout);
  bool has_place(const Member& member) const;
  void start_waves(Instant now);
  void give(const Member& member, Instant now);
  bool is_anyone_waiting(const Rollout& rollout) const;
  std::optional<api::NodeConfig> last_good(const api::StoredConfig& config) const;
  void tidy();

  Registry& registry_;
  Configs configs_;
  std::optional<Configs> for_newcomers_;  // made when one comes
  std::map<Id, Rollout> rollouts_;
  std::map<std::string, std::set<Id>> behind_;  // by node
  std::set<std::string> changed_configs_;
  std::set<Id> changed_rollouts_;
  bool is_untidy_ = true;
};

}  // namespace allot::cluster
