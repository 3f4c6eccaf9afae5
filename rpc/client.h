#pragma once

#include <functional>
#include <optional>
#include <string>

#include "errors/error.h"
#include "text/duration.h"

namespace google::protobuf {
class Message;
}

namespace allot {

// Nobody answered: the server is not there, or went away during the call.
class Unreachable : public Error {
 public:
  explicit Unreachable(const std::string& message) : Error(Fault::kFailed, message) {}
};

struct RpcTarget {
  std::string socket;
  std::string method;  // "/allot.v1.Agent/Run"
  std::optional<Duration> timeout;
};

// Makes one call and waits for its end. Each reply is read into `reply`, then `on_reply` runs;
// if it returns false the call is dropped.
void call_rpc(const RpcTarget& target, const google::protobuf::Message& request,
              google::protobuf::Message& reply, const std::function<bool()>& on_reply);

}  // namespace allot
