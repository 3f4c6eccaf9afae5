#pragma once

#include "agent/workloads/workload.h"
#include "api/agent.pb.h"
#include "api/fields.h"
#include "lib/command_line/arguments.h"
#include "tests/harness/fake_call.h"
#include "tests/harness/fake_clock.h"
#include "tests/harness/fake_systemd.h"

namespace allot::agent {

class Agent;

// How `allot run --detach` is called.
struct RunOptions {
  const char* request = "";
  const char* limit = "";
  std::int32_t priority = 0;
  bool wait_for_room = false;
};

// The real agent, whole, on a FakeMachine with a FakeSystemd and a FakeClock. Unless the settings
// say otherwise, 2Gi of memory is allocatable, and the slice's MemoryMax is 100Mi above that.
class TestNode {
 public:
  enum class Start { kNow, kLater };

  // `settings` are lines of config.yaml.
  explicit TestNode(const std::string& settings = "", Start start = Start::kNow);
  ~TestNode();

  // Replaces the settings that the constructor was given. The agent is not told.
  void write_settings(const std::string& settings) const;
  // Starts an agent, and gives it a second. An agent that is still running crashes first.
  void start_agent();
  void stop_agent();
  // Runs everything that is due within this time.
  void advance(Duration time);

  // These hand the agent one call, and run nothing else.
  std::shared_ptr<FakeCall> call(const std::string& method,
                                 const google::protobuf::Message& request = api::Empty{});
  std::shared_ptr<FakeCall> begin_run(const std::string& name, const RunOptions& options = {});
  // These also advance by a second, and return the call's result.
  std::string run(const std::string& name, const RunOptions& options = {});
  std::string stop(const std::string& name);
  std::string set_allocatable(const char* resources, const char* evict_after = "");

  // `name` is a job's, or the full name of any other service.
  bool is_running(const std::string& name) const;
  FakeMachine::Processes& processes(const std::string& name);
  // Adds memory in ten steps a second, unless the workload dies first.
  void grow(const std::string& name, Amount memory, Amount per_second = 100_MiB);
  // Writes files in its scratch directory at 20Mi a second, unless it dies first.
  void fill_scratch(const std::string& name, Amount bytes);

  // As last published. Reading it does not call the agent.
  api::NodeStatus status() const;
  // "True", or the status and its reason, such as "False: Shrinking".
  std::string condition(ConditionType type) const;
  std::string message(ConditionType type) const;
  api::Event last_event();
  // Each as "TYPE WORKLOAD SIGNAL", oldest first.
  std::vector<std::string> events();
  // What the kernel holds in one of a slice's files.
  Amount slice_limit(const std::string& file, const std::string& cgroup = "/allot.slice") const;
  std::vector<std::string> scratch_directories() const;

  FakeClock clock;
  FakeMachine machine;
  FakeSystemd systemd{machine};

 private:
  void run_until_idle();

  Arguments arguments_;
  std::unique_ptr<EventLoop> loop_;
  std::unique_ptr<Agent> agent_;
  CallHandler service_;
  int files_written_ = 0;
};

}  // namespace allot::agent
