#pragma once

#include "http/client.h"

namespace allot {

struct ClusterAccess {
  std::string server;
  std::string token;
  TlsIdentity tls;
};

// The current context, with the files that it names read in. No error shows a credential.
ClusterAccess read_kubeconfig(const std::string& path);

}  // namespace allot
