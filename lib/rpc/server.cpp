#include "lib/rpc/server.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <openssl/ssl.h>

#include "lib/rpc/listener.h"
#include "lib/rpc/transport.h"

namespace allot {
namespace {

constexpr int kMaxCallsPerConnection = 64;
// The limit on calls that have no client certificate and whose request has not fully arrived.
// Beyond it the oldest is cancelled, so that anonymous clients cannot fill the server's memory.
constexpr std::size_t kMaxAnonymousCalls = 64;
constexpr int kIdleTimeoutMilliseconds = 30'000;

class GrpcCall final : public Call, public std::enable_shared_from_this<GrpcCall> {
 public:
  const std::string& method() const override { return context.method(); }

  std::string peer() const override {
    const auto names = context.auth_context()->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
    return names.size() == 1 ? std::string(names[0].data(), names[0].size()) : "";
  }
  std::size_t request_size() const override { return request_.Length(); }
  std::string request_bytes() const override {
    grpc::Slice slice;
    return request_.DumpToSingleSlice(&slice).ok() ? std::string(slice.begin(), slice.end()) : "";
  }
  void await_request(std::function<void()> then) override {
    if (outcome_ || cancelled_) return;
    request_.Clear();
    stream.Read(&request_, tag([call = shared_from_this(), then = std::move(then)](bool ok) {
      if (!ok) return call->finish(bad_input("the call has no request"));
      if (call->is_cancelled()) return;
      if (const Outcome error = outcome_of(then)) call->finish(error);
    }));
  }
  void send_bytes(const std::string& reply) override {
    if (outcome_) return;
    const grpc::Slice slice{reply};
    next_.emplace(&slice, 1);
    advance();
  }
  void finish(const Outcome& error) override { end(error ? to_status(*error) : grpc::Status::OK); }
  void finish_unimplemented() override { end({grpc::StatusCode::UNIMPLEMENTED, "no such method"}); }
  void redirect(const std::string& why, const std::string& leader) override {
    end({grpc::StatusCode::UNAVAILABLE, why, std::string(kLeaderPrefix) + leader});
  }
  void cancel() override { context.TryCancel(); }
  bool is_cancelled() const override { return cancelled_; }
  void when_cancelled(std::function<void()> action) override { on_cancel_ = std::move(action); }

  void on_done() {
    const auto action = std::exchange(on_cancel_, nullptr);
    cancelled_ = context.IsCancelled();
    if (cancelled_ && action) action();
  }

  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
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

  grpc::ByteBuffer request_;
  std::optional<grpc::ByteBuffer> next_;
  std::optional<grpc::Status> outcome_;
  std::function<void()> on_cancel_;
  bool busy_ = false;
  bool cancelled_ = false;
};

// Turns off TLS session tickets. No client resumes a session, and OpenSSL parses the client's
// certificate again for each ticket that it makes. gRPC has no setting for this, so it is done in a
// callback that OpenSSL runs for every new connection.
void disable_session_tickets() {
  constexpr auto kOnNew = [](void* connection, void* /*data*/, CRYPTO_EX_DATA* /*all*/,
                             int /*index*/, long /*number*/, void* /*pointer*/) {
    ::SSL_set_num_tickets(static_cast<SSL*>(connection), 0);
  };
  ::CRYPTO_get_ex_new_index(CRYPTO_EX_INDEX_SSL, 0, nullptr, kOnNew, nullptr, nullptr);
}

std::shared_ptr<grpc::ServerCredentials> set_up_tls(grpc::ServerBuilder& builder,
                                                    const Endpoint& endpoint) {
  prepare_grpc();
  disable_session_tickets();
  grpc::SslServerCredentialsOptions options{GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY};
  options.pem_root_certs = endpoint.tls->authority;
  // With the authority in the chain, a node that joins can check it against its token.
  options.pem_key_cert_pairs = {
      {endpoint.tls->key, endpoint.tls->certificate + endpoint.tls->authority}};
  for (const char* off : {GRPC_ARG_ENABLE_CHANNELZ, GRPC_ARG_HTTP2_BDP_PROBE}) {
    builder.AddChannelArgument(off, 0);
  }
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kKeepaliveMilliseconds / 4);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleTimeoutMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kIdleTimeoutMilliseconds);
  return grpc::SslServerCredentials(options);
}

}  // namespace

class RpcServer::State {
 public:
  State(EventLoop& loop, const Endpoint& endpoint, CallHandler handle)
      : handle_(std::move(handle)), uses_tls_(endpoint.tls.has_value()), listener_(endpoint) {
    grpc::ServerBuilder builder;
    acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        endpoint.tls ? set_up_tls(builder, endpoint) : grpc::InsecureServerCredentials());
    builder.RegisterAsyncGenericService(&service_);
    builder.SetMaxReceiveMessageSize(kLargestRequest);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) throw failure("cannot serve on {}", endpoint.address);
    accept();
    completions_.emplace(loop, *queue_);
    listener_.start([this](int listener, int connection) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
      parameters.listener_fd = listener;
      parameters.fd = connection;
      acceptor_->HandleNewConnection(&parameters);
    });
  }
  ~State() {
    listener_.stop();
    server_->Shutdown(std::chrono::system_clock::now());
  }

 private:
  void accept() {
    const auto call = std::make_shared<GrpcCall>();
    // gRPC returns this tag only if the call begins. The tag holds a weak reference, so that a call
    // that never begins is still freed.
    void* const when_done = tag([weak = std::weak_ptr{call}](bool /*ok*/) {
      if (const auto done = weak.lock()) {
        done->on_done();
        done->self.reset();
      }
    });
    call->context.AsyncNotifyWhenDone(when_done);
    service_.RequestCall(&call->context, &call->stream, queue_.get(), queue_.get(),
                         tag(
                             [this, call](bool ok) {
                               if (ok) accept();
                               if (!ok || call->is_cancelled()) return;
                               call->self = call;
                               begin(call);
                             },
                             when_done));
  }

  void begin(const CallHandle& call) {
    listener_.record_call_started();
    if (uses_tls_ && call->peer().empty()) anonymous_calls_.push_back(call);
    if (anonymous_calls_.size() > kMaxAnonymousCalls) {
      if (const CallHandle oldest = anonymous_calls_.front().lock()) oldest->cancel();
      anonymous_calls_.pop_front();
    }
    call->await_request([this, call] {
      std::erase_if(anonymous_calls_, [&](const auto& one) { return one.lock() == call; });
      handle_(call);
    });
  }

  CallHandler handle_;
  bool uses_tls_;
  Listener listener_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::deque<std::weak_ptr<Call>> anonymous_calls_;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<CompletionThread> completions_;
};

RpcServer::RpcServer(EventLoop& loop, const Endpoint& endpoint, CallHandler handle)
    : state_(std::make_unique<State>(loop, endpoint, std::move(handle))) {}

RpcServer::~RpcServer() = default;

}  // namespace allot
