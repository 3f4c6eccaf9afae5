#pragma once

#include <string>

namespace allot {

// In PEM. Without an authority, the system's are trusted.
struct TlsIdentity {
  std::string authority{};
  std::string certificate{};
  std::string key{};
};

// Every hub answers to this name, whatever its address: the authority is the fleet's own.
inline constexpr const char* kHubServerName = "allot-hub";

}  // namespace allot
