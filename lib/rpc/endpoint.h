#pragma once

#include "lib/errors/error.h"
#include "lib/tls/identity.h"

namespace allot {

// HOST:PORT with TLS, and otherwise the path of a Unix socket.
struct Endpoint {
  std::string address;
  std::optional<TlsIdentity> tls{};
};

// Nobody answered: the server is not there, went away during the call, or does not lead.
class Unreachable : public Error {
 public:
  explicit Unreachable(const std::string& message, std::optional<std::string> leader = {})
      : Error(ErrorKind::kFailed, message), leader_(std::move(leader)) {}
  // From a server that does not lead: the address of the one that does, or "" if it knows none.
  const std::optional<std::string>& leader() const { return leader_; }

 private:
  std::optional<std::string> leader_;
};

}  // namespace allot
