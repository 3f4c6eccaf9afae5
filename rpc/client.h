#pragma once

#include <vector>

#include "rpc/endpoint.h"
#include "text/duration.h"

namespace google::protobuf {
class Message;
}

namespace allot {

struct RpcTarget {
  Endpoint endpoint;
  std::string method;  // "/allot.v1.Agent/Run"
  std::optional<Duration> timeout;
};

// Makes one call and waits for its end. Each reply is read into `reply`, then `on_reply` runs;
// if it returns false the call is dropped.
void call_rpc(const RpcTarget& target, const google::protobuf::Message& request,
              google::protobuf::Message& reply, const std::function<bool()>& on_reply);

// Runs `attempt` on each address, and on any leader that one of them names, until one is not
// Unreachable. While a leader may be on its way it tries again, for as long as `patience`.
void try_each(std::vector<std::string> addresses, Duration patience,
              const std::function<void(const std::string&)>& attempt);

}  // namespace allot
