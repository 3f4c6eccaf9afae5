#pragma once

#include <memory>

#include "lib/errors/error.h"

// A call as its handler sees it. Nothing here depends on gRPC, so a test or another transport can
// make calls too.
namespace allot {

// One call to a server: one or more requests, any number of replies, and then an outcome.
class Call {
 public:
  virtual ~Call() = default;

  // The method's path, such as "/allot.v1.Agent/Run".
  virtual const std::string& method() const = 0;
  // Who is calling, as far as the transport has verified it: the name in the caller's TLS
  // certificate, or "" without one.
  virtual std::string peer() const = 0;
  virtual std::size_t request_size() const = 0;
  virtual std::string request_bytes() const = 0;
  // Reads the caller's next request, and then runs `then`. If there is none, the call ends.
  virtual void await_request(std::function<void()> then) = 0;
  // Replaces any reply that is still waiting to be sent, so that a slow reader costs no memory.
  virtual void send_bytes(const std::string& reply) = 0;
  virtual void finish(const Outcome& error) = 0;
  virtual void finish_unimplemented() = 0;
  // Tells the caller to try the server at `leader`, or any other server if that is "".
  virtual void redirect(const std::string& why, const std::string& leader) = 0;
  // Cancels the call at once, even if the caller is not reading.
  virtual void cancel() = 0;
  virtual bool is_cancelled() const = 0;
  virtual void when_cancelled(std::function<void()> action) = 0;
};

using CallHandle = std::shared_ptr<Call>;
using CallHandler = std::function<void(const CallHandle&)>;

// A CallHandle that knows the message types of its method.
template <typename Request, typename Reply>
struct TypedCall : CallHandle {
  // Parsing waits until here, so that a handler can first refuse the caller or the size.
  Request request() const {
    Request message;
    if (message.ParseFromString(get()->request_bytes())) return message;
    throw bad_input("the request is not a {}", message.GetTypeName());
  }
  void send(const Reply& reply) const { get()->send_bytes(reply.SerializeAsString()); }
  void answer(const Reply& reply) const {
    send(reply);
    get()->finish(std::nullopt);
  }
};

}  // namespace allot
