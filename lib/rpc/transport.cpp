#include "lib/rpc/transport.h"

#include <absl/synchronization/mutex.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>

#include "lib/rpc/listener.h"

namespace allot {

grpc::Status to_status(const Error& error) {
  // The message travels in a header, which gRPC limits to 8 KiB after escaping.
  constexpr std::size_t kLongestMessage = 2000;
  const auto code = error.kind() == ErrorKind::kBadInput ? grpc::StatusCode::INVALID_ARGUMENT
                    : error.kind() == ErrorKind::kNoRoom ? grpc::StatusCode::RESOURCE_EXHAUSTED
                    : error.kind() == ErrorKind::kDenied ? grpc::StatusCode::PERMISSION_DENIED
                                                         : grpc::StatusCode::FAILED_PRECONDITION;
  return {code, std::string(error.what()).substr(0, kLongestMessage)};
}

void throw_status(const grpc::Status& status, const std::string& address) {
  const std::string message = status.error_message();
  switch (status.error_code()) {
    case grpc::StatusCode::OK:
    case grpc::StatusCode::CANCELLED:
    case grpc::StatusCode::UNAVAILABLE:
      if (const std::string details = status.error_details(); details.starts_with(kLeaderPrefix)) {
        throw Unreachable(fmt::format("{} {}", address, message),
                          details.substr(kLeaderPrefix.size()));
      }
      if (message.find("handshake") != std::string::npos) {
        throw Unreachable(fmt::format("{} is not this fleet's hub: TLS failed", address));
      }
      throw Unreachable(fmt::format("nothing answers on {}", address));
    case grpc::StatusCode::DEADLINE_EXCEEDED:
      throw failure("no answer on {} in time", address);
    case grpc::StatusCode::INVALID_ARGUMENT:
      throw Error(ErrorKind::kBadInput, message);
    case grpc::StatusCode::RESOURCE_EXHAUSTED:
      throw Error(ErrorKind::kNoRoom, message);
    case grpc::StatusCode::PERMISSION_DENIED:
      throw Error(ErrorKind::kDenied, message);
    default:
      throw Error(ErrorKind::kFailed, message);
  }
}

void prepare_grpc() {
  // Debian's Abseil tracks the order of all locks, at a cost that grows with the connections.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Silence gRPC's log. It only repeats, on stderr, errors that are also returned to the caller.
  gpr_set_log_function([](gpr_log_func_args* /*line*/) {});
}

static std::string socket_address(const std::string& path) {
  check_socket_path(path);
  // gRPC parses the address as a URI, so every byte of the path is percent-encoded.
  std::string address = "unix:";
  for (const unsigned char letter : path) address += fmt::format("%{:02X}", letter);
  return address;
}

std::shared_ptr<grpc::Channel> open_channel(const Endpoint& endpoint, Duration connect_timeout) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // A shared subchannel would remember an earlier failure and back off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  if (!endpoint.tls) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
    return grpc::CreateCustomChannel(socket_address(endpoint.address),
                                     grpc::InsecureChannelCredentials(), arguments);
  }
  prepare_grpc();
  arguments.SetSslTargetNameOverride(kHubServerName);
  for (const char* off : {GRPC_ARG_ENABLE_HTTP_PROXY, GRPC_ARG_ENABLE_RETRIES,
                          GRPC_ARG_ENABLE_CHANNELZ, GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA}) {
    arguments.SetInt(off, 0);
  }
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMilliseconds);
  // Despite its name, this is how long a connection may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                   static_cast<int>(connect_timeout / std::chrono::milliseconds{1}));
  const auto& [authority, certificate, key] = *endpoint.tls;
  return grpc::CreateCustomChannel("dns:///" + endpoint.address,
                                   grpc::SslCredentials({authority, key, certificate}), arguments);
}

namespace {

struct Tag {
  Completion callback;
  Tag* dependent;
};

}  // namespace

void* tag(Completion callback, void* dependent) {
  return new Tag{std::move(callback), static_cast<Tag*>(dependent)};
}

CompletionThread::CompletionThread(EventLoop& loop, grpc::CompletionQueue& queue)
    : queue_(queue), guard_(loop), thread_([this] {
        void* raw = nullptr;
        for (bool ok = false; queue_.Next(&raw, &ok);) {
          std::shared_ptr<Tag> done{static_cast<Tag*>(raw)};
          if (!ok) delete done->dependent;
          guard_.post([done = std::move(done), ok] { done->callback(ok); });
        }
      }) {}

CompletionThread::~CompletionThread() {
  queue_.Shutdown();
  thread_.join();
}

}  // namespace allot
