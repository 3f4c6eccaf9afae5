#pragma once

#include "cluster/nodes/registry.h"
#include "lib/command_line/arguments.h"

namespace allot::cluster {

struct HubOptions {
  std::string data_dir;
  std::string listen;
  std::string advertise;
  std::string http;  // the address of the web page and /metrics; empty to serve neither
  std::optional<EtcdSettings> etcd;
  Timing timing;
  // How long a node's certificate is valid.
  Duration certificate_lifetime = std::chrono::days{90};
};

Syntax hub_syntax();
HubOptions read_hub_options(const Arguments& arguments);

}  // namespace allot::cluster
