#include "rpc/server.h"

#include <google/protobuf/message.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include <thread>

#include "rpc/wire.h"

namespace allot {
namespace {

// Room for the longest command line that Linux takes by default.
constexpr int kLargestRequest = 4 << 20;

// What to do when an operation completes. The completion queue owns it until then.
using Step = std::function<void(bool ok)>;
void* tag(Step step) { return new Step(std::move(step)); }

class GrpcCall final : public Call, public std::enable_shared_from_this<GrpcCall> {
 public:
  const std::string& method() const override { return context.method(); }

  void read_request(google::protobuf::Message& message) const override {
    if (!message.ParseFromString(to_bytes(request))) {
      throw bad_input("the request is not a {}", message.GetTypeName());
    }
  }
  void send(const google::protobuf::Message& reply) override {
    if (outcome_) return;
    next_ = to_buffer(reply.SerializeAsString());
    advance();
  }
  void finish(const std::optional<Error>& error) override {
    end(error ? to_status(*error) : grpc::Status::OK);
  }
  void finish_unknown() override { end({grpc::StatusCode::UNIMPLEMENTED, "no such method"}); }
  bool is_cancelled() const override { return cancelled_; }
  void when_cancelled(std::function<void()> action) override { on_cancel_ = std::move(action); }

  void on_done() {
    const auto action = std::exchange(on_cancel_, nullptr);
    cancelled_ = context.IsCancelled();
    if (cancelled_ && action) action();
  }

  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  grpc::ByteBuffer request;
  std::shared_ptr<GrpcCall> self;  // keeps a call that has begun alive until it is done

 private:
  void end(grpc::Status status) {
    if (!outcome_) outcome_ = std::move(status);
    advance();
  }

  // gRPC allows one write at a time.
  void advance() {
    if (busy_ || cancelled_ || (!next_ && !outcome_)) return;
    busy_ = true;
    if (const auto reply = std::exchange(next_, std::nullopt)) {
      stream.Write(*reply, tag([call = shared_from_this()](bool ok) {
        call->busy_ = !ok;
        call->advance();
      }));
    } else {
      stream.Finish(*outcome_, tag([call = shared_from_this()](bool /*ok*/) {}));
    }
  }

  std::optional<grpc::ByteBuffer> next_;
  std::optional<grpc::Status> outcome_;
  std::function<void()> on_cancel_;
  bool busy_ = false;
  bool cancelled_ = false;
};

}  // namespace

class RpcServer::State : public std::enable_shared_from_this<State> {
 public:
  State(const std::string& socket, Post post, std::function<void(const CallHandle&)> handle)
      : post_(std::move(post)), handle_(std::move(handle)) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(socket_address(socket), grpc::InsecureServerCredentials());
    builder.RegisterAsyncGenericService(&service_);
    builder.SetMaxReceiveMessageSize(kLargestRequest);
    queue_ = builder.AddCompletionQueue();
    // The socket is born owner-only: a chmod afterwards would leave a moment to connect.
    const mode_t mask = ::umask(0177);
    server_ = builder.BuildAndStart();
    ::umask(mask);
    if (!server_) throw failure("cannot listen on {}", socket);
  }

  void start() {
    accept();
    poller_ = std::thread{[this] {
      void* raw = nullptr;
      for (bool ok = false; queue_->Next(&raw, &ok);) {
        post_(
            [state = weak_from_this(), step = std::shared_ptr<Step>(static_cast<Step*>(raw)), ok] {
              if (!state.expired()) (*step)(ok);
            });
      }
    }};
  }

  void stop() {
    server_->Shutdown(std::chrono::system_clock::now());
    queue_->Shutdown();
    poller_.join();
  }

 private:
  void accept() {
    const auto call = std::make_shared<GrpcCall>();
    // gRPC returns this tag only for a call that began, so it must not own one that never does.
    call->context.AsyncNotifyWhenDone(tag([weak = std::weak_ptr{call}](bool /*ok*/) {
      if (const auto done = weak.lock()) {
        done->on_done();
        done->self.reset();
      }
    }));
    service_.RequestCall(&call->context, &call->stream, queue_.get(), queue_.get(),
                         tag([this, call](bool ok) {
                           if (ok) accept();
                           if (ok && !call->is_cancelled()) read(call);
                         }));
  }

  void read(const std::shared_ptr<GrpcCall>& call) {
    call->self = call;
    call->stream.Read(&call->request, tag([this, call](bool ok) {
      try {
        if (!ok) throw bad_input("the call has no request");
        if (!call->is_cancelled()) handle_(call);
      } catch (const Error& error) {
        call->finish(error);
      }
    }));
  }

  Post post_;
  std::function<void(const CallHandle&)> handle_;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::thread poller_;
};

RpcServer::RpcServer(const std::string& socket, Post post,
                     std::function<void(const CallHandle&)> handle)
    : state_(std::make_shared<State>(socket, std::move(post), std::move(handle))) {
  state_->start();
}

RpcServer::~RpcServer() { state_->stop(); }

}  // namespace allot
