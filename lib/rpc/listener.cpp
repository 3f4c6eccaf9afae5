#include "lib/rpc/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <memory>

#include "lib/text/strings.h"

namespace allot {
namespace {

using namespace std::chrono_literals;

// The listen queue holds a few seconds' worth of handshakes. When it is full, TCP makes further
// clients retry, which costs the server nothing.
constexpr int kBacklog = 1024;
constexpr std::size_t kMaxHandshakes = 128;
// A connection that makes no call stops counting as a handshake in progress after this time.
constexpr Duration kHandshakeTimeout = 2s;
constexpr Duration kAcceptRetryDelay = 10ms;

Descriptor listen_on(const sockaddr& address, socklen_t size) {
  Descriptor socket{::socket(address.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // Set the mode before bind creates the file. A later chmod would let others connect in between.
  if (address.sa_family == AF_UNIX && ::fchmod(socket.get(), 0600) != 0) return {};
  if (::bind(socket.get(), &address, size) != 0 || ::listen(socket.get(), kBacklog) != 0) return {};
  return socket;
}

Descriptor listen_at_path(const std::string& path) {
  check_socket_path(path);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, path.size());
  ::unlink(path.c_str());
  return listen_on(reinterpret_cast<const sockaddr&>(address), sizeof address);
}

std::vector<Descriptor> listen_at_port(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const std::string host{split(std::string_view(address).substr(0, colon), "[]").at(0)};
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), &address[colon + 1], &hints, &first)) {
    throw failure("cannot listen on {}: {}", address, ::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found{first, &::freeaddrinfo};
  std::vector<Descriptor> sockets;
  for (const addrinfo* one = first; one != nullptr; one = one->ai_next) {
    if (Descriptor socket = listen_on(*one->ai_addr, one->ai_addrlen))
      sockets.push_back(std::move(socket));
  }
  return sockets;
}

}  // namespace

void check_socket_path(const std::string& path) {
  if (path.size() >= sizeof(sockaddr_un::sun_path)) {
    throw bad_input("{} is too long for a socket; choose a shorter --run-dir", path);
  }
}

Listener::Listener(const Endpoint& endpoint) : stop_(::eventfd(0, EFD_CLOEXEC)) {
  if (endpoint.tls) {
    sockets_ = listen_at_port(endpoint.address);
  } else if (Descriptor socket = listen_at_path(path_ = endpoint.address)) {
    sockets_.push_back(std::move(socket));
  }
  if (sockets_.empty() || !stop_) throw os_failure("cannot listen on " + endpoint.address);
}

Listener::~Listener() {
  stop();
  if (!path_.empty()) ::unlink(path_.c_str());
}

void Listener::start(std::function<void(int, int)> on_connection) {
  thread_ = std::thread{[this, on_connection = std::move(on_connection)] { run(on_connection); }};
}

void Listener::stop() {
  ::eventfd_write(stop_.get(), 1);
  if (thread_.joinable()) thread_.join();
}

void Listener::record_call_started() {
  const std::lock_guard lock{mutex_};
  if (!handshakes_.empty()) handshakes_.pop_front();
}

bool Listener::can_start_handshake() {
  const std::lock_guard lock{mutex_};
  std::erase_if(handshakes_,
                [now = monotonic_now()](Instant began) { return now - began > kHandshakeTimeout; });
  return handshakes_.size() < kMaxHandshakes;
}

void Listener::run(const std::function<void(int, int)>& on_connection) {
  std::vector<pollfd> watched;
  for (const Descriptor& socket : sockets_) watched.push_back({socket.get(), POLLIN, 0});
  watched.push_back({stop_.get(), POLLIN, 0});
  while (::poll(watched.data(), watched.size(), -1) < 0 || watched.back().revents == 0) {
    for (const pollfd& socket : watched) {
      if (socket.revents == 0) continue;
      const int connection = can_start_handshake() ? ::accept4(socket.fd, nullptr, nullptr,
                                                               SOCK_NONBLOCK | SOCK_CLOEXEC)
                                                   : -1;
      if (connection < 0) {
        std::this_thread::sleep_for(kAcceptRetryDelay);
      } else if (pollfd gone{connection, POLLRDHUP, 0}; ::poll(&gone, 1, 0) != 0) {
        ::close(connection);
      } else {
        {
          const std::lock_guard lock{mutex_};
          handshakes_.push_back(monotonic_now());
        }
        on_connection(socket.fd, connection);
      }
    }
  }
}

}  // namespace allot
