#pragma once

#include "api/agent.pb.h"
#include "api/fields.h"
#include "rpc/client.h"
#include "settings/sources.h"

namespace allot {

// The way to the agent of one run directory.
class AgentLink {
 public:
  explicit AgentLink(const Arguments& arguments) : run_dir_(read_places(arguments).run_dir) {}

  bool is_running() const;
  bool may_call() const;
  // Says what to do if the agent is not running, or belongs to another user.
  void require_access() const;

  // As call_rpc, with a method such as "Run".
  void stream(std::string_view method, const google::protobuf::Message& request,
              google::protobuf::Message& reply, std::optional<Duration> timeout,
              const std::function<bool()>& on_reply) const;

  template <typename Reply>
  Reply call(std::string_view method, const google::protobuf::Message& request = api::Empty{},
             std::optional<Duration> timeout = std::chrono::seconds{30}) const {
    require_access();
    Reply reply;
    stream(method, request, reply, timeout, [] { return true; });
    return reply;
  }

  // For any user: fresh from the agent if it can be asked, otherwise from status.json. It is not
  // Ready if the agent is dead or silent.
  api::NodeStatus status() const;
  api::NodeStatus published_status() const;

 private:
  Error not_running() const;

  std::string run_dir_;
};

// The values of a flag such as --request, which may be repeated.
Resources resources_of(const Arguments& arguments, const std::string& flag);

}  // namespace allot
