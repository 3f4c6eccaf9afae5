#include "lib/rpc/listener.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "lib/errors/error.h"

namespace allot {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxHandshakes = 128;
// A connection that makes no call stops counting as a handshake in progress after this time.
constexpr Duration kHandshakeTimeout = 2s;
constexpr Duration kAcceptRetryDelay = 10ms;

}  // namespace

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
