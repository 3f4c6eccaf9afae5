#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "errors/error.h"

namespace google::protobuf {
class Message;
}

// gRPC behind plain types, so that its headers stay in this folder.
namespace allot {

// One call: a request, then any number of replies, then an outcome.
class Call {
 public:
  virtual ~Call() = default;

  // "/allot.v1.Agent/Run"
  virtual const std::string& method() const = 0;
  // Refuses bytes that are not such a message.
  virtual void read_request(google::protobuf::Message& request) const = 0;
  // Replaces a reply that is still waiting to go, so a slow reader costs no memory.
  virtual void send(const google::protobuf::Message& reply) = 0;
  virtual void finish(const std::optional<Error>& error) = 0;
  virtual void finish_unknown() = 0;
  virtual bool is_cancelled() const = 0;
  virtual void when_cancelled(std::function<void()> action) = 0;
};

using CallHandle = std::shared_ptr<Call>;

// Serves on a Unix socket that only its owner can open. Everything it does to a Call happens in
// functions handed to `post`, so that the owner's event loop needs no locks.
class RpcServer {
 public:
  using Post = std::function<void(std::function<void()>)>;

  // If `handle` throws an Error, the call ends with it.
  RpcServer(const std::string& socket, Post post, std::function<void(const CallHandle&)> handle);
  ~RpcServer();

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace allot
