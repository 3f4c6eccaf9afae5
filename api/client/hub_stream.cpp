#include "api/client/hub_stream.h"

#include "api/hub.grpc.pb.h"
#include "lib/rpc/transport.h"

namespace allot::api {
namespace {

// The timeout is long because a hub that has just started must do a TLS handshake with every node.
constexpr Duration kConnectTimeout = std::chrono::seconds{20};

// The state of one Connect call. Each pending gRPC operation holds a reference to it, so it
// outlives the GrpcStream until the last operation has completed.
struct StreamState : std::enable_shared_from_this<StreamState> {
  void read() {
    stream->Read(&incoming, tag([self = shared_from_this()](bool ok) {
      if (!ok) return self->finish();
      const HubMessage message = std::move(self->incoming);
      self->read();
      if (!self->closed) self->on_message(message);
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
      if (!self->closed) self->on_end(self->to_stream_end());
    }));
  }

  StreamEnd to_stream_end() const {
    try {
      throw_status(status, address);
    } catch (const Unreachable& error) {
      return {error, error.leader().value_or("")};
    } catch (const Error& error) {
      return {error};
    }
  }

  std::string address;
  std::function<void(const HubMessage&)> on_message;
  std::function<void(const StreamEnd&)> on_end;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<NodeReport, HubMessage>> stream;
  HubMessage incoming;
  std::optional<NodeReport> outgoing;
  grpc::Status status;
  bool busy = true;  // gRPC allows one write at a time, and none before the call has begun.
  bool finishing = false;
  bool closed = false;
};

class GrpcStream final : public HubStream {
 public:
  explicit GrpcStream(std::shared_ptr<StreamState> state) : stream_(std::move(state)) {}
  ~GrpcStream() override {
    stream_->closed = true;
    stream_->context.TryCancel();
  }

  void send(const NodeReport& report) override {
    stream_->outgoing = report;
    stream_->write();
  }
  bool is_sending() const override { return stream_->busy; }

 private:
  std::shared_ptr<StreamState> stream_;
};

}  // namespace

struct HubDialer::State {
  explicit State(EventLoop& loop) : completions(loop, queue) {}
  grpc::CompletionQueue queue;
  CompletionThread completions;
};

HubDialer::HubDialer(EventLoop& loop) : state_(std::make_unique<State>(loop)) {}
HubDialer::~HubDialer() = default;

std::unique_ptr<HubStream> HubDialer::dial(const Endpoint& endpoint,
                                           std::function<void(const HubMessage&)> on_message,
                                           std::function<void(const StreamEnd&)> on_end) {
  const auto state = std::make_shared<StreamState>();
  state->address = endpoint.address;
  state->on_message = std::move(on_message);
  state->on_end = std::move(on_end);
  state->stream = Hub::Stub{open_channel(endpoint, kConnectTimeout)}.PrepareAsyncConnect(
      &state->context, &state_->queue);
  state->stream->StartCall(tag([state](bool ok) {
    if (!ok) return state->finish();
    state->busy = false;
    state->read();
    state->write();
  }));
  return std::make_unique<GrpcStream>(state);
}

}  // namespace allot::api
