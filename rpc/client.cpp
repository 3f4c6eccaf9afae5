#include "rpc/client.h"

#include <google/protobuf/message.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "rpc/wire.h"

namespace allot {

void call_rpc(const RpcTarget& target, const google::protobuf::Message& request,
              google::protobuf::Message& reply, const std::function<bool()>& on_reply) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // A shared subchannel would remember an earlier failure and back off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  grpc::GenericStub stub{grpc::CreateCustomChannel(socket_address(target.socket),
                                                   grpc::InsecureChannelCredentials(), arguments)};
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  if (target.timeout) context.set_deadline(std::chrono::system_clock::now() + *target.timeout);
  const auto completed = [&] {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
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

  if (status.ok() || dropped) return;
  if (status.error_code() == grpc::StatusCode::UNAVAILABLE ||
      status.error_code() == grpc::StatusCode::CANCELLED) {
    throw Unreachable(fmt::format("nothing answers on {}", target.socket));
  }
  if (status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED) {
    throw failure("no answer on {} in time", target.socket);
  }
  throw to_error(status);
}

}  // namespace allot
