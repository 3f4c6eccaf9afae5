#pragma once

#include "lib/errors/error.h"
#include "lib/tls/identity.h"

namespace allot {

// Where a server listens. With `tls`, the address is HOST:PORT; without, it is a Unix socket's
// path.
struct Endpoint {
  std::string address;
  std::optional<TlsIdentity> tls{};
};

// The error of a call that may succeed elsewhere or later: the server is not there, went away
// during the call, or is not the leader.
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
