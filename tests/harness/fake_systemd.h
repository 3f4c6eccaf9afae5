#pragma once

#include "lib/event/event_loop.h"
#include "systemd/service_manager.h"
#include "systemd/unit_files.h"
#include "tests/harness/fake_machine.h"

namespace allot::agent {

// Keeps units, their files and their cgroups on a FakeMachine, as systemd would. It outlives the
// agents that connect to it.
class FakeSystemd final : public systemd::ServiceManager {
 public:
  explicit FakeSystemd(FakeMachine& machine) : machine_(machine) {}

  // Replies go to this loop from now on. Those owed to an earlier one are dropped.
  void connect(EventLoop& loop);
  // What an administrator does with systemctl. None counts as a call.
  void set_properties(const std::string& unit, const systemd::Limits& limits);
  FakeMachine::Processes& add_service(const std::string& unit, const std::string& slice,
                                      const systemd::Limits& limits = {});
  void daemon_reload();
  // Removes the units whose processes have ended, and completes their stop jobs. Returns whether
  // there were any.
  bool collect_ended_units();
  bool has_unit(const std::string& unit) const { return cgroups_.contains(unit); }
  std::string cgroup_of(const std::string& unit) const;

  bool is_reloading() override { return reloading; }
  void get_version(std::function<void(std::optional<int>)> done) override;
  void get_loaded_files(
      const std::string& unit,
      std::function<void(const std::optional<systemd::LoadedFiles>&)> done) override;
  void set_limits(const std::string& unit, const systemd::Limits& limits, Done done) override;
  void start(const std::string& unit, Done done) override;
  void start_transient(const systemd::TransientUnit& unit, Done done) override;
  void stop(const std::string& unit, Done done) override;
  void stop_user_unit(uid_t /*user*/, const std::string& unit, Done done) override {
    stop(unit, done);
  }
  void kill(const std::string& unit, int signal, Done done) override;
  void reload(Done done) override;

  bool reloading = false;
  // Runs as each call is made, so that a test can change the machine in the middle of a pass.
  Action on_call = [] {};
  // Every call so far, such as "start allot.slice".
  std::vector<std::string> calls;
  // The number of a call that is to fail, counting from 1. It may take effect all the same, as when
  // systemd restarts before it has replied.
  std::size_t failing_call = 0;
  bool failure_takes_effect = false;
  bool has_failed() const { return failing_call > 0 && calls.size() >= failing_call; }

 private:
  void handle(const std::string& call, const Done& done, const Action& effect);
  void add_cgroup(const std::string& unit);
  systemd::UnitFiles files_on_disk(const std::string& unit) const;
  void apply_to_kernel(const std::string& unit, const systemd::Limits& limits);

  FakeMachine& machine_;
  EventLoop* loop_ = nullptr;
  std::map<std::string, std::string> cgroups_;     // of services and scopes
  std::map<std::string, systemd::Limits> loaded_;  // what each started unit's files said then
  std::multimap<std::string, Done> stop_jobs_;
};

}  // namespace allot::agent
