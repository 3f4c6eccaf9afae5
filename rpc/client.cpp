#include "rpc/client.h"

#include <google/protobuf/message.h>
#include <grpcpp/generic/generic_stub.h>

#include "rpc/wire.h"

namespace allot {
namespace {

constexpr Duration kConnectWithin = std::chrono::seconds{8};
constexpr Duration kBetweenRounds = std::chrono::milliseconds{300};

}  // namespace

void call_rpc(const RpcTarget& target, const google::protobuf::Message& request,
              google::protobuf::Message& reply, const std::function<bool()>& on_reply) {
  grpc::GenericStub stub{open_channel(target.endpoint, kConnectWithin)};
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  if (target.timeout) context.set_deadline(std::chrono::system_clock::now() + *target.timeout);
  const auto completed = [&] {
    void* done = nullptr;
    bool ok = false;
    return queue.Next(&done, &ok) && ok;
  };

  const auto stream = stub.PrepareCall(&context, target.method, &queue);
  stream->StartCall(&queue);
  bool open = completed();
  if (open) {
    stream->WriteLast(to_buffer(request.SerializeAsString()), {}, &queue);
    completed();
  }
  bool dropped = false;
  while (open && !dropped) {
    grpc::ByteBuffer buffer;
    stream->Read(&buffer, &queue);
    open = completed();
    if (open && !reply.ParseFromString(to_bytes(buffer))) throw failure("the reply is garbled");
    dropped = open && !on_reply();
  }
  if (dropped) context.TryCancel();
  grpc::Status status;
  stream->Finish(&status, &queue);
  completed();
  if (!status.ok() && !dropped) throw_status(status, target.endpoint.address);
}

void try_each(std::vector<std::string> addresses, Duration patience,
              const std::function<void(const std::string&)>& attempt) {
  const Instant deadline = monotonic_now() + patience;
  while (true) {
    std::string causes;
    bool has_standby = false;
    for (std::size_t next = 0; next < addresses.size(); ++next) {
      try {
        attempt(addresses[next]);
        return;
      } catch (const Unreachable& error) {
        causes += fmt::format("{}{}", causes.empty() ? "" : "; ", error.what());
        has_standby |= error.leader().has_value();
        const std::string leader = error.leader().value_or("");
        if (!leader.empty() && std::ranges::count(addresses, leader) == 0) {
          addresses.push_back(leader);
        }
      }
    }
    if (!has_standby || monotonic_now() >= deadline) throw Unreachable(causes);
    std::this_thread::sleep_for(kBetweenRounds);
  }
}

}  // namespace allot
