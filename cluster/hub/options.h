#pragma once

#include "cluster/fleet/registry.h"
#include "settings/command_line.h"

namespace allot {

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

}  // namespace allot
