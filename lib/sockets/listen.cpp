#include "lib/sockets/listen.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <memory>

#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot {
namespace {

// The listen queue holds a few seconds' worth of handshakes. When it is full, TCP makes further
// clients retry, which costs the server nothing.
constexpr int kBacklog = 1024;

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

}  // namespace

void check_socket_path(const std::string& path) {
  if (path.size() >= sizeof(sockaddr_un::sun_path)) {
    throw bad_input("{} is too long for a socket; choose a shorter --run-dir", path);
  }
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

}  // namespace allot
