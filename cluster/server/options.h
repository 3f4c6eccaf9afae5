#pragma once

#include "cluster/nodes/registry.h"
#include "lib/command_line/arguments.h"

namespace allot::cluster {

struct HubOptions {
  std::string data_dir;
  std::string listen;
  std::string advertise;
  std::string http;  // empty for no page
  std::optional<EtcdSettings> etcd;
  Timing timing;
  Duration certificate_lifetime = std::chrono::days{90};  // of nodes
};

Syntax hub_syntax();
HubOptions read_hub_options(const Arguments& arguments);

}  // namespace allot::cluster
