#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <thread>

#include "rpc/endpoint.h"
#include "text/duration.h"

// What servers and clients must agree on. Only this folder includes it.
namespace allot {

inline constexpr int kKeepaliveMilliseconds = 20'000;
// In the details of a status, before the leader's address.
inline constexpr std::string_view kLeaderMark = "leader=";

grpc::ByteBuffer to_buffer(const std::string& bytes);
std::string to_bytes(const grpc::ByteBuffer& buffer);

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
class Pump {
 public:
  Pump(grpc::CompletionQueue& queue, Post post);
  // Every operation must have been cancelled.
  ~Pump();

 private:
  grpc::CompletionQueue& queue_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::thread thread_;
};

}  // namespace allot
