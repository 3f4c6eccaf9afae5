#pragma once

#include <memory>

#include "rpc/endpoint.h"

namespace google::protobuf {
class Message;
}

// gRPC behind plain types, so that its headers stay in this folder.
namespace allot {

// Room for the longest command line that Linux takes by default, or for the largest `allot apply`.
inline constexpr std::size_t kLargestRequest = std::size_t{5} << 20;

// One call: a request and perhaps more, any number of replies, then an outcome.
class Call {
 public:
  virtual ~Call() = default;

  // "/allot.v1.Agent/Run"
  virtual const std::string& method() const = 0;
  // The name in the caller's certificate, once verified; otherwise "".
  virtual std::string peer() const = 0;
  virtual std::size_t request_size() const = 0;
  // Refuses bytes that are not such a message.
  virtual void read_request(google::protobuf::Message& request) const = 0;
  // Until this is called the caller's next request is not taken. If there is none, the call ends.
  virtual void await_request(std::function<void()> then) = 0;
  // Replaces a reply that is still waiting to go, so a slow reader costs no memory.
  virtual void send(const google::protobuf::Message& reply) = 0;
  virtual void finish(const std::optional<Error>& error) = 0;
  virtual void finish_unknown() = 0;
  // Tells the caller to try the server at `leader`, or any other if that is "".
  virtual void redirect(const std::string& why, const std::string& leader) = 0;
  // Ends it without waiting for a caller that may not be reading.
  virtual void drop() = 0;
  virtual bool is_cancelled() const = 0;
  virtual void when_cancelled(std::function<void()> action) = 0;

  template <typename Request>
  Request request() const {
    Request message;
    read_request(message);
    return message;
  }
  void answer(const google::protobuf::Message& reply) {
    send(reply);
    finish(std::nullopt);
  }
};

using CallHandle = std::shared_ptr<Call>;

// A Unix socket is for its owner only; over TLS, a client may show a certificate of the authority.
// Everything that the server does to a Call happens through `post`, so the owner needs no locks.
class RpcServer {
 public:
  // If `handle` throws an Error, the call ends with it.
  RpcServer(const Endpoint& endpoint, Post post, std::function<void(const CallHandle&)> handle);
  ~RpcServer();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace allot
