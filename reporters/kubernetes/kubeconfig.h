#pragma once

#include <functional>

#include "lib/http/client.h"

namespace allot::reporters {

struct ClusterAccess {
  std::string server;
  std::string token;
  TlsIdentity tls;
};

using FileReader = std::function<std::string(const std::string& path)>;

// Returns the server and credentials of the kubeconfig's current context. `read` reads the files
// that it names. No error shows a credential.
ClusterAccess parse_kubeconfig(const std::string& text, const std::string& path,
                               const FileReader& read);
ClusterAccess read_kubeconfig(const std::string& path);

}  // namespace allot::reporters
