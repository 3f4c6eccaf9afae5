#pragma once

#include <grpcpp/support/sync_stream.h>

#include "lib/rpc/transport.h"

// Blocking calls through the generated stubs. A failed call throws an Error, or an Unreachable.
namespace allot {

// The three kinds of method that a generated stub has, such as &api::Agent::Stub::Set.
template <typename Stub, typename Request, typename Reply>
using UnaryMethod = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Reply*);
template <typename Stub, typename Request, typename Reply>
using StreamMethod = std::unique_ptr<grpc::ClientReader<Reply>> (Stub::*)(grpc::ClientContext*,
                                                                          const Request&);
template <typename Stub, typename Request, typename Reply>
using DuplexMethod =
    std::unique_ptr<grpc::ClientReaderWriter<Request, Reply>> (Stub::*)(grpc::ClientContext*);

// Makes one call, on a connection of its own.
class RpcClient {
 public:
  RpcClient(const Endpoint& endpoint, std::optional<Duration> timeout)
      : address_(endpoint.address), channel_(open_channel(endpoint, std::chrono::seconds{8})) {
    if (timeout) context_.set_deadline(std::chrono::system_clock::now() + *timeout);
  }

  template <typename Stub, typename Request, typename Reply>
  Reply call(UnaryMethod<Stub, Request, Reply> method, const Request& request) && {
    Reply reply;
    const grpc::Status status = (Stub{channel_}.*method)(&context_, request, &reply);
    if (!status.ok()) throw_status(status, address_);
    return reply;
  }

  // Passes each reply to `on_reply`, until the server ends the call or `on_reply` returns false.
  template <typename Stub, typename Request, typename Reply, typename OnReply>
  void stream(StreamMethod<Stub, Request, Reply> method, const Request& request,
              OnReply on_reply) && {
    const auto reader = (Stub{channel_}.*method)(&context_, request);
    for (Reply reply; reader->Read(&reply);) {
      if (!on_reply(reply)) return context_.TryCancel();
    }
    if (const grpc::Status status = reader->Finish(); !status.ok()) throw_status(status, address_);
  }

 private:
  std::string address_;
  std::shared_ptr<grpc::Channel> channel_;
  grpc::ClientContext context_;
};

// Runs `attempt` on each address, and on any leader that one of them names, until an attempt does
// not throw Unreachable. While servers answer but none is the leader, it tries them all again,
// until `timeout`. If no attempt succeeds, it throws Unreachable.
void try_addresses(std::vector<std::string> addresses, Duration timeout,
                   const std::function<void(const std::string&)>& attempt);

}  // namespace allot
