#pragma once

#include <string>

namespace allot {

// The CA certificate to trust, and one's own certificate and key, all in PEM. If `authority` is
// empty, the system's CAs are trusted.
struct TlsIdentity {
  std::string authority{};
  std::string certificate{};
  std::string key{};
};

// The name in every hub's server certificate, whatever its address. One name is enough, because
// only the fleet's own CA is trusted.
inline constexpr const char* kHubServerName = "allot-hub";

}  // namespace allot
