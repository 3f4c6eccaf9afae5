#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/support/status.h>

#include "lib/event/event_loop.h"
#include "lib/rpc/endpoint.h"

// The parts of gRPC's set-up and error mapping that servers and clients share.
namespace allot {

inline constexpr int kKeepaliveMilliseconds = 20'000;
// A server that is not the leader puts this prefix and the leader's address in its error details.
inline constexpr std::string_view kLeaderPrefix = "leader=";

grpc::Status to_status(const Error& error);
// Converts the status of a failed call to `address` into an Error or an Unreachable, and throws it.
[[noreturn]] void throw_status(const grpc::Status& status, const std::string& address);

// Sets process-wide options of gRPC and Abseil. Call it before any use of TLS.
void prepare_grpc();
std::shared_ptr<grpc::Channel> open_channel(const Endpoint& endpoint, Duration connect_timeout);

// The callback of an asynchronous gRPC operation. `ok` is false if the operation failed.
using Completion = std::function<void(bool ok)>;
// Wraps a callback as a completion queue's tag, which CompletionThread runs and frees. `dependent`
// is another tag that gRPC never returns if this operation fails; it is then freed too.
void* tag(Completion callback, void* dependent = nullptr);

// Reads a completion queue on a thread of its own, and runs each tag's callback on the event loop.
// Callbacks that have not run when this object is destroyed are dropped.
class CompletionThread {
 public:
  CompletionThread(EventLoop& loop, grpc::CompletionQueue& queue);
  // Cancel every pending operation first, or this waits for them.
  ~CompletionThread();

 private:
  grpc::CompletionQueue& queue_;
  CallbackGuard guard_;
  std::thread thread_;
};

}  // namespace allot
