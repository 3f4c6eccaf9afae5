#pragma once

#include "lib/event/event_loop.h"
#include "lib/rpc/call.h"
#include "lib/rpc/endpoint.h"

namespace allot {

// Large enough for the longest command line that Linux takes by default, and for `allot apply`.
inline constexpr std::size_t kLargestRequest = std::size_t{5} << 20;

// Serves gRPC. Only its owner can connect to a Unix socket. Over TLS a client certificate is
// optional, but must be signed by the endpoint's CA. Every Call is handled on the event loop, so
// handlers need no locks.
class RpcServer {
 public:
  // If `handle` throws an Error, the call ends with it.
  RpcServer(EventLoop& loop, const Endpoint& endpoint, CallHandler handle);
  ~RpcServer();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace allot
