#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/support/status.h>

#include "lib/event/event_loop.h"
#include "lib/rpc/endpoint.h"

// What servers and clients must agree on.
namespace allot {

inline constexpr int kKeepaliveMilliseconds = 20'000;
// In the details of a status, before the leader's address.
inline constexpr std::string_view kLeaderMark = "leader=";

grpc::Status to_status(const Error& error);
// Throws the Error, or the Unreachable, that a failed call to `address` comes to.
[[noreturn]] void throw_status(const grpc::Status& status, const std::string& address);

// Before any use over the network.
void prepare_grpc();
std::shared_ptr<grpc::Channel> open_channel(const Endpoint& endpoint, Duration connect_within);

// What to do when an operation completes. The completion queue owns it until then.
using Step = std::function<void(bool ok)>;
// `dependent` is a tag that gRPC never returns if this operation fails.
void* tag(Step step, void* dependent = nullptr);

// Hands each completed step to an event loop, which passes over it once the pump is gone.
class CompletionThread {
 public:
  CompletionThread(EventLoop& loop, grpc::CompletionQueue& queue);
  // Every operation must have been cancelled.
  ~CompletionThread();

 private:
  grpc::CompletionQueue& queue_;
  CallbackGuard guard_;
  std::thread thread_;
};

}  // namespace allot
