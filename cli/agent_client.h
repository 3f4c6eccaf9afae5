#pragma once

#include "api/agent.grpc.pb.h"
#include "api/agent_paths.h"
#include "api/fields.h"
#include "lib/rpc/client.h"

namespace allot::cli {

using AgentStub = api::Agent::Stub;

// Talks to the agent of one run directory.
class AgentClient {
 public:
  explicit AgentClient(const Arguments& arguments)
      : run_dir_(api::read_agent_paths(arguments).run_dir) {}

  bool is_running() const { return api::agent_is_running(run_dir_); }
  // Throws, with the remedy, if the agent is not running or this user may not call it.
  void require_access() const;

  RpcClient connect(std::optional<Duration> timeout) const {
    return {{api::socket_path(run_dir_)}, timeout};
  }
  template <typename Request, typename Reply>
  Reply call(UnaryMethod<AgentStub, Request, Reply> method, const Request& request = {},
             std::optional<Duration> timeout = std::chrono::seconds{30}) const {
    require_access();
    return connect(timeout).call(method, request);
  }

  // Works for any user: it asks the agent if it may, and otherwise reads status.json. The status
  // is not Ready if the agent is dead or does not answer.
  api::NodeStatus status() const;
  // Reads status.json only, without calling the agent.
  api::NodeStatus published_status() const;

 private:
  bool has_socket_access() const;
  Error not_running() const;

  std::string run_dir_;
};

}  // namespace allot::cli
