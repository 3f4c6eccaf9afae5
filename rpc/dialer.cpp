#include "rpc/dialer.h"

#include <google/protobuf/message.h>
#include <grpcpp/generic/generic_stub.h>

#include "rpc/wire.h"

namespace allot {
namespace {

// A hub that has just started has every node's handshake to get through.
constexpr Duration kConnectWithin = std::chrono::seconds{20};

// Lives until its last operation has completed.
struct Exchange : std::enable_shared_from_this<Exchange> {
  void read() {
    stream->Read(&incoming, tag([self = shared_from_this()](bool ok) {
      if (!ok) return self->finish();
      const std::string bytes = to_bytes(self->incoming);
      self->read();
      if (!self->closed) self->on_message(bytes);
    }));
  }

  void write() {
    if (busy || !outgoing) return;
    busy = true;
    stream->Write(*std::exchange(outgoing, std::nullopt), tag([self = shared_from_this()](bool ok) {
      self->busy = !ok || self->finishing;
      self->write();
    }));
  }

  void finish() {
    busy = finishing = true;
    stream->Finish(&status, tag([self = shared_from_this()](bool /*ok*/) {
      if (!self->closed) self->on_end(self->ending());
    }));
  }

  StreamEnd ending() const {
    try {
      throw_status(status, address);
    } catch (const Unreachable& error) {
      return {error, error.leader().value_or("")};
    } catch (const Error& error) {
      return {error};
    }
  }

  std::string address;
  std::function<void(const std::string&)> on_message;
  std::function<void(const StreamEnd&)> on_end;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  grpc::ByteBuffer incoming;
  std::optional<grpc::ByteBuffer> outgoing;
  grpc::Status status;
  bool busy = true;  // gRPC allows one write at a time, and none before the call has begun.
  bool finishing = false;
  bool closed = false;
};

class GrpcStream final : public Stream {
 public:
  explicit GrpcStream(std::shared_ptr<Exchange> exchange) : exchange_(std::move(exchange)) {}
  ~GrpcStream() override {
    exchange_->closed = true;
    exchange_->context.TryCancel();
  }

  void send(const google::protobuf::Message& message) override {
    exchange_->outgoing = to_buffer(message.SerializeAsString());
    exchange_->write();
  }
  bool is_sending() const override { return exchange_->busy; }

 private:
  std::shared_ptr<Exchange> exchange_;
};

}  // namespace

struct Dialer::State {
  explicit State(Post post) : pump(queue, std::move(post)) {}
  grpc::CompletionQueue queue;
  Pump pump;
};

Dialer::Dialer(Post post) : state_(std::make_unique<State>(std::move(post))) {}
Dialer::~Dialer() = default;

std::unique_ptr<Stream> Dialer::dial(const Endpoint& endpoint, const std::string& method,
                                     std::function<void(const std::string&)> on_message,
                                     std::function<void(const StreamEnd&)> on_end) {
  const auto exchange = std::make_shared<Exchange>();
  exchange->address = endpoint.address;
  exchange->on_message = std::move(on_message);
  exchange->on_end = std::move(on_end);
  exchange->stream = grpc::GenericStub{open_channel(endpoint, kConnectWithin)}.PrepareCall(
      &exchange->context, method, &state_->queue);
  exchange->stream->StartCall(tag([exchange](bool ok) {
    if (!ok) return exchange->finish();
    exchange->busy = false;
    exchange->read();
    exchange->write();
  }));
  return std::make_unique<GrpcStream>(exchange);
}

}  // namespace allot
